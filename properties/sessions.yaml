# How next-click prediction is scored: for our session models, and for any model on session benchmarks.
metrics: [Hit, MRR, NDCG, Precision]
topk: [10, 20]
valid_metric: MRR@20
eval_batch_size: 8388608    # Scores held at once, under the protocol.
