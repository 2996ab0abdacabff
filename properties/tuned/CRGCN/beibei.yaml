# Chosen by validation NDCG@10, from the settings that docs/models/baselines.md lists.
learning_rate: 0.005
reg_weight: 0.001
stopping_step: 1
