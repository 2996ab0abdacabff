# The paper's settings. Those beyond it, such as tag_pooling, can be given or added.
embedding_size: [50, 100, 200, 300, 400, 500]
max_order: [1, 2, 3]
alpha: [0.1, 0.3, 1.0, 3.0]
reg_weight: [0.1, 0.03, 0.01, 0.001]
learning_rate: [0.002, 0.005]
