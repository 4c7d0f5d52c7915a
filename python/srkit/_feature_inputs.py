"""Conversion of features, positions and reward weights to the tagged form of the extension."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from srkit import _alignment, _convert, _frames

if TYPE_CHECKING:
    from srkit._types import Tagged


def convert_time_series(value: Any) -> tuple[Tagged, str | None]:
    """Convert tables, a matrix with one row per time step, or a list of per-episode matrices."""
    if isinstance(value, Mapping):
        return _convert.convert_data(_flatten_columns(value))
    items = value if isinstance(value, list | tuple) and value else [value]
    if items is value and all(map(_alignment.is_series, items)):
        value = _alignment.align_rows(items)
    if hasattr(value, "_get_encoded_columns") or _convert.is_table(items[0]):
        return _convert.convert_data(value)
    episodes = [_to_matrix(episode) for episode in (items if np.ndim(items[0]) == 2 else [value])]
    if len({episode.shape[1] for episode in episodes}) > 1:
        raise ValueError("the episodes do not all have the same number of columns")
    matrix = episodes[0] if len(episodes) == 1 else np.concatenate(episodes)
    return ("matrix", (matrix, list(map(len, episodes)))), None


def _to_matrix(value: Any) -> Any:
    dense_array = value.toarray() if hasattr(value, "toarray") else value
    if np.ma.isMaskedArray(dense_array):
        dense_array = np.ma.filled(dense_array.astype(float), np.nan)
    matrix = _convert.to_float_array(
        dense_array, "features or positions, without a table of `features`,"
    )
    if matrix.ndim > 2:
        raise ValueError(
            f"expected a matrix with one row per time step, not the shape {matrix.shape}"
        )
    return matrix if matrix.ndim == 2 else matrix[:, None]


def _flatten_columns(arrays: Mapping[Any, Any]) -> dict[Any, Any]:
    """Expand each matrix `pos` into the columns `pos_0`, `pos_1`, ..., as for an npz file."""
    columns = {}
    for name, array in zip(arrays, _alignment.align_rows(arrays.values()), strict=True):
        if getattr(array, "ndim", 1) == 2:
            columns.update(
                {f"{name}_{index}": column for index, column in enumerate(np.asarray(array).T)}
            )
        else:
            columns[name] = array
    return columns


def convert_features(value: Any, key: str | None = None) -> Tagged | None:
    """Convert a table, a mapping from states to features, or a matrix whose row i is state i."""
    if value is None:
        return None
    if _alignment.is_series(value):
        value = {"state": list(value.index), 0 if value.name is None else value.name: list(value)}
    if _convert.is_table(value):
        has_custom_index = hasattr(value, "iloc") and not _convert.has_default_index(value)
        is_unnamed = has_custom_index and not value.index.name and not {key, "state"} & {*value}
        return _convert_table(value.rename_axis(index="state") if is_unnamed else value)
    if not isinstance(value, Mapping):
        value = dict(enumerate(_to_matrix(value)))
    elif {key, "state"} & value.keys():
        return _convert.convert_data(_flatten_columns(value))[0]
    if all(isinstance(row, Mapping) or _alignment.is_series(row) for row in value.values()):
        rows = list(map(dict, value.values()))
        names = dict.fromkeys(name for row in rows for name in row)
        columns = {name: [row.get(name, 0) for row in rows] for name in names}
    else:
        columns = dict(enumerate(_to_matrix(list(value.values())).T))
    return _convert.convert_data({"state": list(value), **columns})[0]


def convert_weights(value: Any, names: list[Any] | None, context: str = "context") -> Tagged | None:
    """Convert a table, or weights by feature or in the order of `names`, optionally per context."""
    if value is None or _convert.is_table(value):
        return None if value is None else _convert_table(value)
    if _is_single_context(value):
        columns = _transpose_rows(("feature", "weight"), _list_feature_weights(value, names))
    else:
        contexts = value.items() if isinstance(value, Mapping) else enumerate(value, 1)
        rows = [
            (key, *pair)
            for key, context_weights in contexts
            for pair in _list_feature_weights(context_weights, names)
        ]
        columns = _transpose_rows((context, "feature", "weight"), rows)
    if all(name is None for name in columns["feature"]):
        del columns["feature"]
    return _convert.convert_data(columns)[0]


def _is_single_context(value: Any) -> bool:
    items = value.values() if isinstance(value, Mapping) else value
    return not (np.iterable(value) and any(map(np.iterable, items)))


def _list_feature_weights(value: Any, names: list[Any] | None) -> list[tuple[Any, Any]]:
    if isinstance(value, Mapping) or _is_indexed_by_features(value, names):
        if not len(value):
            raise ValueError("the mapping of weights is empty")
        return list(value.items())
    vector = _convert.to_float_array(value, "weights")
    names = [None] * vector.size if names is None else names
    if vector.shape != (len(names),):
        raise ValueError(f"there are {len(names)} features, but weights of shape {vector.shape}")
    return list(zip(names, vector.tolist(), strict=True))


def _is_indexed_by_features(value: Any, names: list[Any] | None) -> bool:
    """Return whether `value` is a Series indexed by feature. A default index may be labels too."""
    if not _alignment.is_series(value):
        return False
    return not _alignment.has_default_index(value) or set(value.index) <= set(names or ())


def _transpose_rows(names: tuple[str, ...], rows: list[Any]) -> dict[str, list[Any]]:
    return {name: [row[index] for row in rows] for index, name in enumerate(names)}


def _convert_table(value: Any) -> Tagged:
    if isinstance(value, str | os.PathLike):
        return "file", value
    return _frames.convert_frame(_convert.reset_named_index(value))
