alpha: 0.0                  # The weight of the user's own items in each behavior.
beta: 0.9                   # The weight of the previous behavior's ranking.
tolerance: 1.0e-5           # Iteration stops once the error has shrunk by this factor.

epochs: 1                   # There is nothing to train.
eval_batch_size: 6291456
