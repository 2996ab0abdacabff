n_candidates: 100           # On a user's shortlist. Up to four fifths are items that they visited.
n_neighbours: 100           # Kept for each item.
embedding_size: 256         # The rank of the low-rank EASE.
hidden_size: 64

n_queries: 30000            # How many times, in all, a user is asked for a hidden purchase.
max_rounds: 10              # Of hiding. Each makes the item-to-item models anew.
forget_share: 0.0           # Of the queries, those that hide the visits to the item as well.

train_batch_size: 64        # Users, and at least as many lessons.
train_neg_sample_args: {distribution: uniform, sample_num: 1}  # RecBole wants it. It is not used.
learning_rate: 0.003
lr_decay: 0.5               # Multiplies the learning rate after every lr_decay_epochs.
lr_decay_epochs: 1
epochs: 4
eval_step: 2
stopping_step: 1
eval_batch_size: 6291456
