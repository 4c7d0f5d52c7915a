"""Conversion of arbitrary values to the built-in types of labels."""

from __future__ import annotations

import datetime
import numbers
from decimal import Decimal
from typing import Any

import numpy as np


def to_builtin(value: Any) -> object:
    """Return `value` as None, a bool, an int, a float or a str.

    A date or a time becomes ISO 8601 text, and a duration becomes seconds, as in a file.

    Raises:
        ValueError: `value` is not hashable.
    """
    if type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return None
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.kind}8[us]").item()
    if hasattr(value, "as_py"):
        return value.as_py()
    if isinstance(value, datetime.datetime):
        text = value.isoformat(" ").removesuffix("+00:00")
        return text.removesuffix(" 00:00:00")
    if isinstance(value, datetime.timedelta):
        return value / datetime.timedelta(seconds=1)
    if isinstance(value, Decimal) and value.is_finite() and value == int(value):
        return int(value)
    if isinstance(value, Decimal | numbers.Real):
        return float(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if value.__hash__ is None:
        kind = type(value).__name__
        raise ValueError(f"a {kind} cannot be a state; use a number, a string or a tuple")
    return str(value)
