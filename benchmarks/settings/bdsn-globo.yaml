# Chosen by validation AUC on Globo, where DIN and DIEN do better at 0.002.
learning_rate: 0.01
