# The protocol for multi-behavior data and converted logs. It is the same for every model, RecBole's included.
eval_args:
  split: {LS: valid_and_test}
  group_by: user
  order: TO
  mode: full
metrics: [Hit, NDCG]
topk: [10, 20, 50, 80]
valid_metric: NDCG@10
eval_batch_size: 1048576    # Scores held at once, for a model that scores all items in one call.
threshold: ~                # There are no labels.
