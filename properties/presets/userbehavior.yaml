# Alibaba's UserBehavior.csv (Tianchi data set 649): user, item, category, behavior, Unix seconds.
header: False
user: 1
item: 2
tags: 3
behavior: 4
behaviors: {pv: view, fav: favourite, cart: cart, buy: buy}
time: 5
time_format: s
# The nine days that it covers. A few rows carry stray dates.
since: "2017-11-25T00:00+08:00"
before: "2017-12-04T00:00+08:00"
