BEHAVIOR_FIELD: ~
cold_items: True
metrics: [Hit, NDCG, MAP, Recall]
topk: [10]
eval_batch_size: 6291456
