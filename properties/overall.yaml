# The plugin's own keys, for every model. RecBole's overall.yaml gives the rest.
output_dir: ~               # The run's folder. By default, a new one under checkpoint_dir.
refit: False                # True: train again on train + valid, and test that. all: then on every event.
memory_limit: ~             # GB. A run that is estimated to need more is refused. By default, what is free.

protocol: ~                 # Whether RecBole's models use our split. By default, the data decides.
exclude: purchased          # visited: rankings leave out what the user has touched in any behavior.
BEHAVIOR_FIELD: behavior    # The .inter column that holds the behavior; ~ if all rows are alike.
behaviors: ~                # The behaviors to use, in funnel order. By default all, commonest first.
target_behavior: ~          # The one to predict. By default, the last of `behaviors`.
behavior_values: ~          # {behavior: [values]}, where the column holds codes or ratings.

TAG_FIELD: auto             # The .item column of tags, or ~. auto: `tags`, or the only candidate.
cold_items: False           # Whether items that are only in the .item file can be recommended.

click_negatives: ~          # logged | uniform | popularity. By default logged if there are labels.
n_negatives: 1              # Sampled for each click.
base_auc: ~                 # What RelaImpr compares with. By default, the AUC of popularity.
