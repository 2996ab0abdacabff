# Retailrocket's events.csv.
user: visitorid
item: itemid
behavior: event
behaviors: {view: view, addtocart: cart, transaction: buy}
time: timestamp
time_format: ms
