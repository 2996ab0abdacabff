# Chosen by validation NDCG@10, from the settings that docs/models/baselines.md lists.
tag_weight: 0.5
shrinkage: 20.0
