tag_weight: 1.0             # Of the tags' cosine, beside the users'.
shrinkage: 0.0              # Added to each item's count of users, in the cosine.
cold_items: True

epochs: 1                   # There is nothing to train.
eval_batch_size: 6291456
