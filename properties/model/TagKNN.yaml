tag_weight: 1.0             # Of the tags' cosine, beside the users'.
cold_items: True

epochs: 1                   # There is nothing to train.
eval_batch_size: 6291456
