# The defaults of `recbole-ext convert`. Every other option is unset.
encoding: utf-8
quotes: True
max_broken: 0.01            # Three broken rows are tolerated in any log.
min_user_events: 1
min_item_events: 1
split: leave-one-out
overwrite: False
