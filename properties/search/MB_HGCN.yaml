learning_rate: [0.01, 0.005, 0.001, 0.0005]
reg_weight: [0.01, 0.001, 0.0001]
n_layers: [1, 2, 3, 4]
