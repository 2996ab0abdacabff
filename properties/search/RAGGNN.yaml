# The paper's grid, the learning rate, and cosine scores. --similarity=dot keeps to the paper.
reg_weight: [0.005, 0.0005, 0.00005, 0.000005]
embedding_size: [64, 100, 128, 256, 512]
rnn_layers: [1, 2, 3]
gnn_layers: [1, 2, 3]
n_heads: [1, 2, 4]
learning_rate: [0.001, 0.002]
similarity: [dot, cosine]
temperature: [0.06, 0.07, 0.08, 0.1]
