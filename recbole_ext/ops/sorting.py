"""Sorts columns of events."""

import numpy as np


def stable_order(keys: np.ndarray) -> np.ndarray:
    """`keys.argsort(kind="stable")`.

    NumPy sorts values many times quicker than it sorts indices. So whole numbers in a narrow
    enough range carry their index in their low bits.
    """
    bits = len(keys).bit_length()
    if bits and float(keys.max()) - float(keys.min()) < 2 ** min(62 - bits, 52):
        packed = (keys - keys.min()).astype(np.int64)
        if (packed + keys.min() == keys).all():
            packed <<= bits
            packed |= np.arange(len(keys))
            packed.sort()
            packed &= (1 << bits) - 1
            return packed
    return keys.argsort(kind="stable")
