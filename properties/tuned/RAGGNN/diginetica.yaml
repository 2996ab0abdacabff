# Chosen by validation MRR@20, from the settings that docs/models/raggnn.md lists.
similarity: cosine
temperature: 0.07
click_residual: True
embedding_dropout: 0.2
sampled_negatives: 4096
learning_rate: 0.002
lr_decay: 0.1
lr_decay_epochs: 3
epochs: 5
