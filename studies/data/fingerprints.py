"""Hashes of cells and rows, which stay the same when a file is saved another way."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes


def of_cells(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "iufb":
        values = column.to_numpy(float)
        with np.errstate(over="ignore"):  # Programs differ in how many digits they keep.
            values = np.where(values % 1 == 0, values, values.astype(np.float32)) + 0.0
        column = pd.Series(np.where(np.isnan(values), np.nan, values))
    elif column.dtype.kind == "M":
        column = column.dt.as_unit("us")
    return np.asarray(pd.util.hash_pandas_object(column, index=False))


def of_rows(frame: pd.DataFrame, names: Iterable[str]) -> np.ndarray:
    hashes = np.zeros(len(frame), np.uint64)
    for name in names:
        hashes = pd.util.hash_array(hashes * np.uint64(3) + of_cells(frame[name]))
    return hashes


def keyed(key: bytes, hashes: np.ndarray) -> np.ndarray:
    """Without the key, no guess at a row can be tested against these. AES is the keyed function."""
    blocks = hashes.astype("<u8").repeat(2).tobytes()
    mixed = Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(blocks)
    return np.frombuffer(mixed, "<u8")[::2].copy()


def numbered(hashes: np.ndarray) -> np.ndarray:
    """Tells equal rows apart as the first, the second and so on, so that each pairs off once."""
    before = pd.Series(hashes).groupby(hashes, sort=False).cumcount().to_numpy(np.uint64)
    return np.asarray(hashes + before * np.uint64(0x9E3779B97F4A7C15))
