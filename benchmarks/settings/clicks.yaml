# One shape for BDSN, DIN and DIEN, small enough to train DIEN on a CPU.
embedding_size: 16
mlp_hidden_size: [64, 32]
MAX_ITEM_LIST_LENGTH: 10
train_batch_size: 1024
stopping_step: 1
