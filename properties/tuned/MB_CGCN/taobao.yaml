# Chosen by validation NDCG@10, from the settings that docs/models/baselines.md lists.
n_layers: [1]
pretrain_learning_rate: 0.01
learning_rate: 0.0003
reg_weight: 0.00001
