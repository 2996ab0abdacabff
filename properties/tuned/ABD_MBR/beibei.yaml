# Chosen by validation NDCG@10, from the settings that docs/models/abd_mbr.md lists.
learning_rate: 0.001
reg_weight: 0.001
edit_count: 2
active_threshold: 2
stopping_step: 1
