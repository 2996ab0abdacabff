learning_rate: {low: 0.001, high: 0.02, log: true}
hidden_size: [32, 64, 128]
n_neighbours: [50, 100, 200]
embedding_size: [64, 128, 256, 512]
forget_share: [0.0, 0.2, 0.5, 1.0]
