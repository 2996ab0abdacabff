# Chosen by validation MRR@20, from the settings that docs/models/baselines.md lists.
position_scale: 1.25
age_scale: 0.5
distance_scale: 5.0
