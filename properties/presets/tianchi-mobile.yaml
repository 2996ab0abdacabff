# Alibaba's tianchi_mobile_recommend_train_user.csv. Its times are to the hour.
user: user_id
item: item_id
tags: item_category
behavior: behavior_type
behaviors: {1: view, 2: favourite, 3: cart, 4: buy}
time: time
time_format: "%Y-%m-%d %H"
