# With paper_form=True. These are the only settings of that form that were tried.
reg_weight: 0.01
embedding_size: 128
n_walks: 2
learning_rate: 0.005
epochs: 30
eval_step: 3
stopping_step: 0
