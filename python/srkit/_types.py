"""Type aliases for arguments. Only type checkers import this module."""

from collections.abc import Hashable, Iterable
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Path: TypeAlias = str | PathLike[str]
Numbers: TypeAlias = float | str | Iterable[float]
"""A number, several numbers, or a range such as "0:0.9:0.1"."""
States: TypeAlias = Hashable | Iterable[Hashable]
StatePairs: TypeAlias = Iterable[tuple[Hashable, Hashable]]
Names: TypeAlias = str | Iterable[str]
Extent: TypeAlias = str | Iterable[float] | Iterable[Iterable[float]]
"""The bounds of each axis, such as [(0, 1), (0, 2)] or "0:1,0:2"."""
Tagged: TypeAlias = tuple[str, Any]
"""A tag that names the type of an input, and its payload, as the extension takes them."""
Columns: TypeAlias = list[tuple[str, Any]]
"""Named columns: each an array of numbers, or a pair of codes and levels."""
