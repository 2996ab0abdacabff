embedding_size: 300
alpha: 1.0                  # The weight of the item graph's loss. 0 leaves it out.
max_order: 2                # K
n_walks: 5                  # R: from each node, in an epoch.
train_neg_sample_args: {distribution: uniform, sample_num: 4}
cold_items: True

# Beyond the paper.
paper_form: False           # True: a benchmark's tuned settings are those for the paper's model.
tag_walks: uniform          # uniform | rarity
tag_pooling: False          # Add a weighted sum of tag vectors to each item's own.
sampled_negatives: ~        # Users rank by a softmax over this many draws, and scores are cosines.
temperature: 0.1            # Divides those cosines.

train_batch_size: 4096      # Nodes that walks start from.
max_batches: 64             # An epoch. On more data a batch grows, unless its size is given.
learning_rate: 0.002
reg_weight: 0.001
epochs: 200
eval_step: 2
stopping_step: 2            # Validations, not epochs.
eval_batch_size: 6291456
