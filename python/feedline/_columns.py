"""From any Python value to one that a column holds."""

import os
import sys
from typing import Any

import numpy as np

Column = str | bytes | list[str] | list[bytes] | np.ndarray[Any, Any]

# NumPy has no bfloat16, so the extension knows it as two raw bytes.
BFLOAT16 = np.dtype("V2")


def to_column(value: Any) -> Column:
    """A string, a list of strings, or a dense array in the machine's byte order."""
    if not isinstance(value, np.ndarray):
        value = _convert(value)
        if not isinstance(value, np.ndarray):
            return value  # type: ignore[no-any-return]
    kind = value.dtype.kind
    if kind in "biuf" or (kind == "V" and not value.dtype.names):
        if isinstance(value, np.ma.MaskedArray) and value.mask.any():
            raise TypeError("it has masked values; fill them first")
        if value.flags.c_contiguous and value.flags.aligned and value.dtype.isnative:
            return value
        return np.array(value, dtype=value.dtype.newbyteorder("="), order="C")
    items = value.tolist()
    if kind in "USOT" and (isinstance(items, str | bytes) or _all_strings(items)):
        return items  # type: ignore[no-any-return]
    what = value.dtype.name
    if kind == "O":
        what = ", ".join(sorted({type(item).__name__ for item in value.flat}))
    raise TypeError(
        f"a column cannot hold {what} with {value.ndim} axes; it takes numbers, arrays, "
        "tensors, PIL images, str and bytes"
    )


def _all_strings(items: Any) -> bool:
    return isinstance(items, list | tuple) and any(
        all(isinstance(item, kind) for item in items) for kind in (str, bytes)
    )


def _convert(value: Any) -> Any:
    if isinstance(value, str | bytes):
        return value
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if _all_strings(value):
        return list(value)
    # A value of these types means that their module is loaded, so neither is imported here.
    torch, pillow = sys.modules.get("torch"), sys.modules.get("PIL.Image")
    if torch and isinstance(value, torch.Tensor):
        if value.dtype == torch.bfloat16:
            return value.view(torch.int16).numpy(force=True).view(BFLOAT16)
        return value.numpy(force=True)
    if pillow and isinstance(value, pillow.Image):
        return _pixels(value)
    array = np.asarray(value)
    # NumPy would turn the numbers of a mixed list into text.
    return np.asarray(value, dtype=object) if array.dtype.kind in "US" else array


def _pixels(image: Any) -> np.ndarray[Any, Any]:
    """H x W x C, as the image transforms want it. A palette image gives its indices, as a mask."""
    if image.mode == "1":
        image = image.convert("L")
    elif image.mode in ("CMYK", "YCbCr"):
        image = image.convert("RGB")
    return np.atleast_3d(np.asarray(image))
