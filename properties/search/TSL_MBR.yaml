# The paper's grid, and the two readings that it leaves open.
learning_rate: [0.01, 0.005, 0.001, 0.0001]
reg_weight: [0.01, 0.001, 0.0003, 0.0001]
n_layers: [1, 2, 3, 4]
negatives_avoid: [behavior, all]
fusion: [wide, narrow]
