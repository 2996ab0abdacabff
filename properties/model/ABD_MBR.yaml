embedding_size: 64
n_layers: 2
local_input: global         # global | shared (no global graph)
node_dropout: 0.0           # The chance that a node sends nothing in a propagation.
message_dropout: 0.0        # On the vectors that are scored.
aggregation: projection     # projection | sum | adaptive | none

pretraining: reuse          # reuse | discard (only edit by it) | none (one phase, no editing)
pretrain_epochs: ~          # By default, as many as `epochs`.
pretrain_learning_rate: ~   # By default, `learning_rate`.
editing: both               # both | top (only add) | none
edit_count: 2               # k: how many edges a user loses or gains in a behavior.
active_threshold: 2         # ε: a user with more edges in a behavior loses some, others gain.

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
