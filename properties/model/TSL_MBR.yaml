embedding_size: 64
n_layers: 1                 # A convolution returns the mean of its layers.
schedule: frozen            # frozen | unfrozen (-1) | joint (-2) | target_only (-3)
local_input: global         # global | shared (-G) | separate (-sep)
fusion: wide                # wide (K × d) | narrow (d) | target (-O: no second stage)

train_batch_size: 1024      # Users. Each gives one positive for each behavior.
max_batches: 24             # An epoch. On more data a batch grows, unless its size is given.
train_neg_sample_args: {distribution: uniform, sample_num: 4}
negatives_avoid: behavior   # The user's items in that behavior, or in all.
learning_rate: 0.001
reg_weight: 0.001

epochs: 300
eval_step: 5
stopping_step: 4            # Validations, not epochs.
eval_batch_size: 6291456
