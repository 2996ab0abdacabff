"""Tensors in, tensors out: propagation, losses and ranking."""
