behaviors: [click, collect, cart, buy]
target_behavior: buy
