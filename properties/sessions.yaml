# How next-click prediction is scored: for our session models, and for any model on session benchmarks.
metrics: [Hit, MRR, NDCG, Precision]
topk: [10, 20]
valid_metric: MRR@20
