# REES46's monthly files, such as 2019-Oct.csv. remove_from_cart is not a step of the funnel.
user: user_id
item: product_id
session: user_session
tags: category_id
behavior: event_type
behaviors: {view: view, cart: cart, purchase: buy}
time: event_time
