# Chosen by validation NDCG@10, from the settings that docs/models/tsl_mbr.md lists.
learning_rate: 0.001
reg_weight: 0.001
negatives_avoid: all
