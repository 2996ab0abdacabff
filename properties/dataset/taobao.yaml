behaviors: [view, cart, buy]
target_behavior: buy
