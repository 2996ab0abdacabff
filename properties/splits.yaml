# What `recbole-ext convert --split` records, as values of `eval_args.split`.
leave-one-out: {LS: valid_and_test}
time: {TS: [0.8, 0.1, 0.1]}
sessions: {sessions: [0.8, 0.1, 0.1]}
