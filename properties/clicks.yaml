# Click prediction under the protocol: for BDSN, and for RecBole's models with eval_args mode: labeled.
eval_args:
  split: {LS: valid_and_test}
  group_by: user
  order: TO
  mode: labeled
metrics: [AUC, LogLoss]
valid_metric: AUC
train_neg_sample_args: ~    # click_negatives and n_negatives stand in for it.
eval_batch_size: 4096       # Samples.
