USER_ID_FIELD: session_id
BEHAVIOR_FIELD: ~
MAX_ITEM_LIST_LENGTH: 20
eval_args: {split: {sessions: [0.8, 0.1, 0.1]}, group_by: user, order: TO, mode: full}  # The files set the shares.
