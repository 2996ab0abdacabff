"""Scores a model on held-out data: by full ranking, or on labelled samples."""

Scores = dict[str, float]
