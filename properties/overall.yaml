# The plugin's own keys, for every model. RecBole's overall.yaml gives the rest.
output_dir: ~               # The run's folder. By default, a new one under checkpoint_dir.
refit: False                # True: train again on train + valid, and test that. all: then on every event.

protocol: ~                 # Whether RecBole's models use our split. By default, the data decides.
BEHAVIOR_FIELD: behavior    # The .inter column that holds the behavior; ~ if all rows are alike.
behaviors: ~                # The behaviors to use, in funnel order. By default all, commonest first.
target_behavior: ~          # The one to predict. By default, the last of `behaviors`.
behavior_values: ~          # {behavior: [values]}, where the column holds codes or ratings.
