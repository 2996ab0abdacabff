# For RecBole's click models on a converted log that has labels and times: the latest rows test.
eval_args:
  split: {RS: [0.8, 0.1, 0.1]}
  group_by: ~
  order: TO
  mode: labeled
