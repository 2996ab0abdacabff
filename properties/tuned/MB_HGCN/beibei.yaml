# Chosen by validation NDCG@10, from the settings that docs/models/baselines.md lists.
learning_rate: 0.001
reg_weight: 0.001
eval_step: 4
stopping_step: 1
