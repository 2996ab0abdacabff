# Chosen by validation MRR@20, from the settings that docs/models/baselines.md lists.
position_scale: 1.0
age_scale: 1.0
distance_scale: 1.0
