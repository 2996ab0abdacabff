embedding_size: 64
n_layers: [1]               # One depth for all behaviors, or one for each.
pretrain_epochs: ~          # Of the first behavior's LightGCN. By default, as many as `epochs`.
pretrain_learning_rate: 0.01

train_batch_size: 32768     # Users. A step costs the whole graph, however few they are.
max_batches: 1              # An epoch. On more data a batch grows, unless its size is given.
train_neg_sample_args: {distribution: uniform, sample_num: 4}
negatives_avoid: behavior   # The user's items in that behavior, or in all.
learning_rate: 0.0003
reg_weight: 0.00001

epochs: 1000
eval_step: 50
stopping_step: 1            # Validations, not epochs.
eval_batch_size: 6291456
