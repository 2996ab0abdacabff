# Tmall's user_log_format1.csv from IJCAI-15. Its dates have no year, and are read as of 1900.
user: user_id
item: item_id
tags: cat_id
behavior: action_type
behaviors: {0: click, 3: favourite, 1: cart, 2: buy}
time: time_stamp
time_format: "%m%d"
