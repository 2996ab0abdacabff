# Against popularity-sampled negatives, weight decay holds BDSN at chance.
weight_decay: 0.0
