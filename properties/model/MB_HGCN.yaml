embedding_size: 64
n_layers: 2
local_input: global         # global | shared (no global graph)
node_dropout: 0.0           # The chance that a node sends nothing in a propagation.
message_dropout: 0.0        # On the vectors that are scored.

train_batch_size: 1024      # Users. Each gives one positive for each behavior.
max_batches: 24             # An epoch. On more data a batch grows, unless its size is given.
train_neg_sample_args: {distribution: uniform, sample_num: 4}
negatives_avoid: behavior   # The user's items in that behavior, or in all.
learning_rate: 0.001
reg_weight: 0.001

epochs: 300
eval_step: 5
stopping_step: 2            # Validations, not epochs.
eval_batch_size: 6291456
