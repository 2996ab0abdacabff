# The RecSys Challenge 2015's yoochoose-clicks.dat: session, time, item, category.
# The category describes the click, not the item, so it is not a tag.
header: False
session: 1
time: 2
item: 3
