"""A saved model's recommendations: in Python, in bulk and over HTTP.

`saving` and `networks` need RecBole, which takes seconds to import. The rest does without it, so
a model with stored vectors serves its known users at once.
"""
