# Chosen by validation NDCG@10, from the settings that docs/models/abd_mbr.md lists.
learning_rate: 0.001
reg_weight: 0.001
edit_count: 8
active_threshold: 10
eval_step: 4
stopping_step: 1
