# The CIKM Cup 2016's train-item-views.csv, as session_id;… or as sessionId;…
# Most of its users are NA, so each session is a user.
session: session_id
item: item_id
time: eventdate
time_offset: timeframe
