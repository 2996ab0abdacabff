n_neighbours: 500
sessions_per_item: 1000     # Neighbours are found among each item's weightiest sessions. ~ is all.
position_scale: 2.5         # λ1, in clicks: how fast the current session's earlier clicks fade.
age_scale: 1.0              # λ2, as a share of the training period: how fast past sessions fade.
distance_scale: 2.5         # λ3, in clicks: how fast a vote fades with distance from the shared item.
MAX_ITEM_LIST_LENGTH: 20

train_neg_sample_args: ~
epochs: 1                   # There is nothing to train.
