summary: 131,491 sessions, 17,745 items
credit: RecSys Challenge 2015; the split of SR-GNN
url: https://raw.githubusercontent.com/YuhanZhen/WSDM23-DGNNs--for-Session-based-Recommendation/a1f246cc2e4914582829fdb15b89b6c0bdbadd81/datasets/yoochoose1_64
form: sessions
files:
  all_train_seq.txt: {part: train, git_blob: "3a82bafb64dbf744924dd6843228bd156c5f01c7"}
  test.txt: {part: test, git_blob: "3456a981bed431937d500ba8feea5a126fda83cb"}
