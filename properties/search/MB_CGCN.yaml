learning_rate: [0.001, 0.0003, 0.0001]
pretrain_learning_rate: [0.02, 0.01, 0.005]
reg_weight: [0.0001, 0.00001]
n_layers: [[1], [2], [3], [4]]
