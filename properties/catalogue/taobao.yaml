summary: 15,449 users, 11,953 items; view, cart, buy
credit: Alibaba; the split of MB-CGCN and MuLe
url: https://raw.githubusercontent.com/geonwooko/MULE/52bccb5346a17894170c76ba1619b7c86bb166ee/data/taobao
form: pairs
files:
  view.txt: {behavior: view, part: train, git_blob: "2c5b2eb40f998847457e9a828d8997a7b207e4b7"}
  cart.txt: {behavior: cart, part: train, git_blob: "91ac6d5731b8bf81bab5d2411550bc1b2a398861"}
  train.txt: {behavior: buy, part: train, git_blob: "f0694978b118b3f93d15312b0dccf25ac5850c06"}
  valid.txt: {behavior: buy, part: valid, git_blob: "95134721c0539583fdcb69b96479c096202e0f5a"}
  test.txt: {behavior: buy, part: test, git_blob: "ae85329b62f94fa0e934a1727148f5d003c620e5"}
