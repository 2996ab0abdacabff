summary: 21,716 users, 7,977 items; view, cart, buy
credit: Beibei; the split of CRGCN
url: https://raw.githubusercontent.com/JingyunLiu663/CRGCN/562430d95c91d9d89b236b19a9bfa59dc7fb7b39/data/beibei
form: pairs
files:
  view.txt: {behavior: view, part: train, git_blob: "b61d69325ace5fa4643eb938484753d18c3c9492"}
  cart.txt: {behavior: cart, part: train, git_blob: "969605d1fd3a63389e8de64a317aa792f90e00eb"}
  buy.txt: {behavior: buy, part: train, git_blob: "68e7f96f6dd16652cee5603ad8c5074b030f6983"}
  validation.txt: {behavior: buy, part: valid, git_blob: "df34942aebe20afb7cd107824d4c5285dcbf4450"}
  test.txt: {behavior: buy, part: test, git_blob: "b6e7c649abb0d4de5038fff17955c22f78aed79b"}
