# Chosen by validation NDCG@10, from the settings that docs/models/baselines.md lists.
n_layers: [1]
learning_rate: 0.0003
