# Chosen by validation NDCG@10, from the settings that docs/models/coir.md lists.
tag_pooling: True
sampled_negatives: 4096
alpha: 0.0
max_order: 1
reg_weight: 0.0
embedding_size: 300
n_walks: 2
learning_rate: 0.003
epochs: 12
eval_step: 3
stopping_step: 0
