summary: 202,633 sessions, 43,097 items
credit: CIKM Cup 2016; the split of SR-GNN
url: https://raw.githubusercontent.com/CCIIPLab/GCE-GNN/212575302e42d64b8cf0b9ffe1b71b0db398d5be/datasets/diginetica
form: sessions
files:
  all_train_seq.txt: {part: train, git_blob: "36b70a2d734695c8bf9a90682c9626b3cf129c5f"}
  test.txt: {part: test, git_blob: "fe1c961c48b5fe0d082493d37045393b52b1f114"}
