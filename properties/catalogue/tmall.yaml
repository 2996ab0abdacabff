summary: 41,738 users, 11,953 items; click, collect, cart, buy
credit: Alibaba; the split of CRGCN
url: https://raw.githubusercontent.com/JingyunLiu663/CRGCN/562430d95c91d9d89b236b19a9bfa59dc7fb7b39/data/Tmall
form: pairs
files:
  click.txt: {behavior: click, part: train, git_blob: "97dc8544cb77014da605424caa472cc6b878ea5a"}
  collect.txt: {behavior: collect, part: train, git_blob: "72944b0f3808b220e87b2e80bf5e7fd5c63565a1"}
  cart.txt: {behavior: cart, part: train, git_blob: "66ef537a9d21e25c17c0274409bc29eb53327479"}
  buy.txt: {behavior: buy, part: train, git_blob: "91f01933847e6c7d5306d9458c27cf09c4db6c62"}
  validation.txt: {behavior: buy, part: valid, git_blob: "3c440d8cf9843d6154bc6bba6c708c781dfb7c18"}
  test.txt: {behavior: buy, part: test, git_blob: "950fb9dd799d7573c65aee59f71d74ac6cc7158d"}
