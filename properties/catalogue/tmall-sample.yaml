summary: a 10,000 × 3,000 crop of Tmall; click, collect, cart, buy
credit: Alibaba, through MBGCN
url: https://raw.githubusercontent.com/RaBaSrCaMgBe/MBGCNUD/4a5a9da33ebf95e215a20ebd7449c8c6fa77cd0a/dataset/Tmall
form: pairs
files:
  click.txt: {behavior: click, part: train, git_blob: "15c24c173c98ccd50e63123101a47329dbd2c27f"}
  collect.txt: {behavior: collect, part: train, git_blob: "599f38637f863d7339540d6910526c61d5faea4f"}
  cart.txt: {behavior: cart, part: train, git_blob: "a1ef77844714464fb079cf3107486afc9741bfd4"}
  train.txt: {behavior: buy, part: train, git_blob: "6ff936eecb1a0e5a706f1b8b46f1353eeb8cba4d"}
  validation.txt: {behavior: buy, part: valid, git_blob: "8797f3d7ba6730fb37f94852e1c48e67bb7662a7"}
  test.txt: {behavior: buy, part: test, git_blob: "81a02728f4992e9fd4f2db396819f033f82fc16a"}
