"""One module a model, and the bases that they share."""
