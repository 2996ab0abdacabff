# A trial with alpha + beta above 1 fails at once.
alpha: [0.0, 0.1, 0.3, 0.5, 0.7]
beta: [0.1, 0.2, 0.4, 0.6, 0.7, 0.9]
