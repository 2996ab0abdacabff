# Chosen by validation NDCG@10 on citeulike-t. docs/models/coir.md lists the others tried.
embedding_size: 300
learning_rate: 0.005
weight_decay: 0.000001
train_batch_size: 16384
train_neg_sample_args: {distribution: uniform, sample_num: 4}
epochs: 40
eval_step: 10
stopping_step: 0
