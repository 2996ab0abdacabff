# Chosen by validation AUC on Amazon Beauty.
dropout_prob: 0.2
