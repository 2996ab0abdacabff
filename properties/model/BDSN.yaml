embedding_size: 32          # Of the item's id, and of each feature.
hidden_size: 64             # The GRU's state, and both sides' input to the shared layer.
shared_size: 128
mlp_hidden_size: [128, 64]
head: mlp                   # mlp | dot
use_gaps: True              # False: GRUSN
share_layer: True           # False: BD-Sep
time_scale: ~               # τ, in the unit of the times. By default, the median gap in training.
dropout_prob: 0.0           # On the embeddings.
MAX_ITEM_LIST_LENGTH: 50

train_batch_size: 2048      # Samples.
learning_rate: 0.002
epochs: 100
eval_step: 1
stopping_step: 3
