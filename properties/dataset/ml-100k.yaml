BEHAVIOR_FIELD: rating
behavior_values: {dislike: [1, 2], neutral: [3], like: [4, 5]}
behaviors: [dislike, neutral, like]
target_behavior: like
TAG_FIELD: class
