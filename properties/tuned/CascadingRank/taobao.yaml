# Chosen by validation NDCG@10, from the settings that docs/models/baselines.md lists.
alpha: 0.0
beta: 0.9
