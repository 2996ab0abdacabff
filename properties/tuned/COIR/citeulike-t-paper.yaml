# With paper_form=True: chosen by validation NDCG@10, with the paper's α and K.
reg_weight: 0.03
n_walks: 2
learning_rate: 0.005
epochs: 40
eval_step: 5
stopping_step: 0
