"""What a run's model predicted for the test: its lists of items, or its click probabilities."""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from recbole_ext.errors import InputError, check_format
from recbole_ext.files import replacing

FORMAT = 1


def save_predictions(path: Path, predictions: np.ndarray) -> None:
    narrow = np.float32 if predictions.dtype.kind == "f" else np.int32
    with replacing(path) as file:
        np.savez(file, format=FORMAT, predictions=predictions.astype(narrow))


def load_predictions(path: Path) -> np.ndarray:
    try:
        with np.load(path) as arrays:
            found, predictions = int(arrays["format"]), arrays["predictions"]
    except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
        raise InputError(f"{path} is missing or damaged: {error}") from None
    check_format(path, found, FORMAT)
    return predictions
