"""Gymnasium's finite spaces as labels: an integer, or a tuple with one label for each component."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

_MAX_LABEL_COUNT = 10_000_000
_KINDS = ("Discrete", "Tuple", "Dict", "MultiDiscrete", "MultiBinary", "Box")


def _get_kind(space: Any) -> str | None:
    """Return the name of the Gymnasium base class of `space`, without importing Gymnasium."""
    for base in type(space).__mro__:
        if base.__name__ in _KINDS:
            return base.__name__
    return None


def list_labels(space: Any, role: str) -> Sequence[Any]:
    """Return the label of every element of `space`, ascending. `role` names them in errors."""
    kind = _get_kind(space)
    if kind == "Discrete":
        return range(int(space.start), int(space.start) + int(space.n))
    components: list[Sequence[Any]]
    if kind in ("Tuple", "Dict"):
        components = [list_labels(subspace, role) for subspace in _list_subspaces(space)]
    elif kind is not None and (kind != "Box" or space.dtype.kind in "iub"):
        # Capping each range keeps its length within what `len` can return.
        components = [
            range(low, min(high, low + _MAX_LABEL_COUNT) + 1) for low, high in _list_bounds(space)
        ]
    else:
        raise ValueError(f"these agents need discrete {role}, and the environment has {space}")
    if math.prod(map(len, components)) > _MAX_LABEL_COUNT:
        raise ValueError(f"the environment has over {_MAX_LABEL_COUNT:,} {role}: {space}")
    return list(itertools.product(*components))


def _list_subspaces(space: Any) -> list[Any]:
    return list(space.spaces.values() if isinstance(space.spaces, Mapping) else space.spaces)


def _list_components(space: Any, value: Any) -> list[tuple[Any, Any]]:
    """Return each subspace of a Tuple or Dict `space`, with its component of `value`."""
    parts = [value[key] for key in space.spaces] if isinstance(value, Mapping) else value
    return list(zip(_list_subspaces(space), parts, strict=True))


def _list_bounds(space: Any) -> list[tuple[int, int]]:
    """Return the inclusive bounds of each element of an array space, in row-major order."""
    kind = _get_kind(space)
    if kind == "MultiBinary":
        return [(0, 1)] * math.prod(space.shape)
    if kind == "MultiDiscrete":
        lows, highs = space.start, space.start + (space.nvec - 1)
    else:
        lows, highs = space.low, space.high
    return list(zip(map(int, lows.flat), map(int, highs.flat), strict=True))


def encode_value(space: Any, value: Any) -> Hashable:
    """Return the label of `value`, which may already be a label. Bounds are not checked.

    Raises:
        ValueError: `value` does not have the structure of `space`.
    """
    kind = _get_kind(space)
    try:
        if kind == "Discrete":
            return value if type(value) is int else _to_integer(np.asarray(value).item())
        if kind in ("Tuple", "Dict"):
            return tuple(itertools.starmap(encode_value, _list_components(space, value)))
        return tuple(map(_to_integer, np.ravel(value).tolist()))
    except (KeyError, OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"{value!r} is not in the space {space}") from error


def _to_integer(number: Any) -> int:
    if int(number) != number:
        raise ValueError(f"{number!r} is not an integer")
    return int(number)


def decode_label(space: Any, label: Any) -> Any:
    """Return the element of `space` for `label`: an integer, an array, a tuple or a dict."""
    kind = _get_kind(space)
    if kind == "Discrete":
        return label
    if kind in ("Tuple", "Dict"):
        parts = tuple(itertools.starmap(decode_label, _list_components(space, label)))
        return parts if kind == "Tuple" else dict(zip(space.spaces, parts, strict=True))
    return np.array(label, space.dtype).reshape(space.shape)


def flatten_mask(space: Any, mask: Any) -> Any:
    """Return whether `mask`, in the format of `space.sample`, allows each label of `space`.

    Raises:
        ValueError: `mask` does not have that form.
    """
    try:
        return _flatten_mask(space, mask)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"the action_mask {mask!r} does not fit the space {space}") from error


def _flatten_mask(space: Any, mask: Any) -> Any:
    kind = _get_kind(space)
    if kind == "Discrete":
        return np.asarray(mask, bool).reshape(space.n)
    if kind in ("Tuple", "Dict"):
        components = list(itertools.starmap(_flatten_mask, _list_components(space, mask)))
    elif kind == "MultiDiscrete":
        for _ in space.shape[1:]:
            mask = list(itertools.chain.from_iterable(mask))
        pairs = zip(mask, space.nvec.flat, strict=True)
        components = [np.asarray(element, bool).reshape(count) for element, count in pairs]
    elif kind == "MultiBinary":
        # 0 and 1 fix an element to that value, and 2 leaves it free.
        components = [np.array([bit != 1, bit != 0]) for bit in np.reshape(mask, space.shape).flat]
    else:
        raise ValueError("a Box has no mask")
    return functools.reduce(np.logical_and.outer, components).ravel()
