# With paper_form=True: the paper's model and loss, on a shorter schedule.
learning_rate: 0.002
lr_decay: 0.1
lr_decay_epochs: 2
epochs: 3
