epochs: 1                   # There is nothing to train.
