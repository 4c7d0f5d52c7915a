"""Type dispatch on user input, and its conversion to the tagged form of the extension."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from srkit import _frames

if TYPE_CHECKING:
    from srkit._types import Array, Tagged

_TABLE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".txt",
    ".gz",
    ".xlsx",
    ".xls",
    ".ods",
    ".parquet",
    ".npy",
    ".npz",
)


def convert_data(value: Any) -> tuple[Tagged, str | None]:
    """Convert the data of `learn` or `fit`, and return it with its data frame library, if any."""
    if isinstance(value, np.ndarray) and value.ndim == 1 and not value.dtype.hasobject:
        return ("sequence", _convert_values(value)), None
    if isinstance(value, str | os.PathLike):
        return ("files", [value]), None
    value = _frames.unwrap_arrow(value)
    if library := _frames.get_library(value):
        if is_frame(value):
            return _frames.convert_frame(reset_named_index(value)), library
        return ("sequence", _frames.convert_series(value)), library
    if hasattr(value, "_get_encoded_columns"):
        return _convert_columns(dict(value._get_encoded_columns()), lambda column: column), None
    if isinstance(value, Mapping):
        return _convert_columns(_align_series(value), _convert_values), None
    if not isinstance(value, Iterable) or isinstance(value, set | frozenset | bytes):
        raise ValueError(
            _format_type_error("data", "a path, a data frame, a sequence or episodes", value)
        )
    return _convert_sequences(value if isinstance(value, list | np.ndarray) else list(value)), None


def is_frame(value: Any) -> bool:
    """Return whether `value`, an object of a data frame library, is a frame and not a series."""
    has_schema = hasattr(value, "collect_schema") or hasattr(value, "column_names")
    return has_schema or getattr(value, "ndim", 1) == 2


def copy_frame(value: Any) -> Any:
    """Return an eager copy of a pandas, polars or Arrow frame, or None for any other value."""
    library = _frames.get_library(_frames.unwrap_arrow(value))
    if library not in ("pandas", "polars", "pyarrow") or not is_frame(value):
        return None
    frame = reset_named_index(_frames.collect_frame(value))
    return frame.copy() if library == "pandas" else frame.clone() if library == "polars" else frame


def _align_series(columns: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """Align each pandas Series to the first one's index, if both have the same labels."""
    indexes = (column.index for column in columns.values() if hasattr(column, "iloc"))
    reference_index = next(indexes, None)
    if reference_index is None or not reference_index.is_unique:
        return columns

    def align_column(column: Any) -> Any:
        is_series = hasattr(column, "iloc") and len(column) == len(reference_index)
        return (
            column.loc[reference_index]
            if is_series and reference_index.isin(column.index).all()
            else column
        )

    return {name: align_column(column) for name, column in columns.items()}


def _convert_sequences(items: Any) -> Tagged:
    if isinstance(items, np.ndarray) and items.ndim != 1:
        if items.ndim != 2:
            raise ValueError(f"an array of states has 1 or 2 dimensions, not {items.ndim}")
        if items.shape[1] == 1:
            return "sequence", _convert_values(items.ravel())
        return "episodes", (_convert_values(items.ravel()), [items.shape[1]] * len(items))
    if len(items) and all(map(_has_table_suffix, items)) and any(map(_is_path, items)):
        return "files", list(items)
    if not (len(items) and all(map(_is_episode, items))):
        return "sequence", _convert_values(items)
    if all(type(item) is np.ndarray and item.ndim == 1 for item in items):
        dtype_kinds = {item.dtype.kind for item in items if len(item)}
        if len(dtype_kinds) == 1:
            concatenated_states = np.concatenate([item for item in items if len(item)])
            return "episodes", (_convert_values(concatenated_states), list(map(len, items)))
    return "episodes", (list(chain.from_iterable(items)), list(map(len, items)))


def _has_table_suffix(item: object) -> bool:
    is_text = isinstance(item, str) and item.lower().endswith(_TABLE_SUFFIXES)
    return is_text or isinstance(item, os.PathLike)


def _is_path(item: Any) -> bool:
    """Return whether `item` is a path. The suffix is not enough: a state label may have one."""
    return isinstance(item, os.PathLike) or "/" in item or Path(item).is_file()


def _is_episode(item: object) -> bool:
    if isinstance(item, list | tuple | range):
        return True
    return hasattr(item, "__array__") and getattr(item, "ndim", 1) == 1


def _convert_values(values: Any) -> object:
    """Convert `values` to an int64 or float64 array, a matrix of code points, or else a list."""
    if type(values) is np.ndarray and values.ndim == 1:
        kind = values.dtype.kind
        if kind == "i" or (kind == "u" and values.max(initial=0) < 2**63):
            return np.ascontiguousarray(values, dtype=np.int64)
        if kind == "f":
            return np.ascontiguousarray(values, dtype=np.float64)
        if kind == "U" and values.dtype.isnative and values.itemsize:
            return np.ascontiguousarray(values)[:, None].view(np.uint32)
    if isinstance(values, np.ndarray):
        kind = values.dtype.kind
        return (values.astype(f"{kind}8[us]") if kind in "mM" else values).tolist()
    values = _frames.unwrap_arrow(values)
    if _frames.get_library(values):
        return _frames.convert_series(values)
    return values if isinstance(values, list) else list(values)


def _convert_columns(columns: Mapping[Any, Any], convert: Any) -> Tagged:
    values = list(columns.values())

    def convert_column(index: int, as_text: bool) -> object:
        return _frames.format_values(values[index]) if as_text else convert(values[index])

    return "table", (list(map(str, columns)), convert_column)


def reset_named_index(frame: Any) -> Any:
    """Return `frame` with the named levels of a pandas index moved into columns."""
    names = [name for name in getattr(getattr(frame, "index", None), "names", []) if name]
    level_names = [name for name in names if name not in frame.columns]
    return frame.reset_index(level_names) if level_names else frame


def convert_graph(value: Any, options: dict[str, Any] | None = None) -> tuple[Tagged, str | None]:
    """Convert the graph of `solve` or `walk`, and return it with its data frame library, if any."""
    if isinstance(value, str):
        return ("text", value), None
    if isinstance(value, os.PathLike):
        return ("file", value), None
    if hasattr(value, "_to_tagged_input"):
        tagged_input: tuple[Tagged, str | None] = value._to_tagged_input()
        return tagged_input
    if hasattr(value, "adjacency") and hasattr(value, "is_multigraph"):
        return ("network", _convert_networkx_graph(value, options or {})), None
    value = _frames.unwrap_arrow(value)
    if library := _frames.get_library(value):
        if hasattr(value, "iloc") and value.ndim == 2 and set(value.index) & set(value.columns):
            value = _to_labelled_square(value)
        return _frames.convert_frame(reset_named_index(value)), library
    if isinstance(value, Mapping):
        return _convert_columns(value, _convert_values), None
    if isinstance(value, list) and {type(edge) for edge in value} == {tuple}:
        if {len(edge) for edge in value} not in ({2}, {3}):
            raise ValueError("a list of edges must hold only (from, to) or only (from, to, weight)")
        columns = zip(("from", "to", "weight"), zip(*value, strict=True), strict=False)
        return _convert_columns(dict(columns), _convert_values), None
    matrix = (
        value.tocsr() if hasattr(value, "tocsr") else to_float_array(value, "the graph's weights")
    )
    if len(matrix.shape) != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"a matrix of weights must be square, not of shape {matrix.shape}")
    if isinstance(matrix, np.ndarray):
        return ("dense", matrix), None
    return ("sparse", _convert_csr_arrays(matrix.indptr, matrix.indices, matrix.data)), None


def _to_labelled_square(frame: Any) -> Any:
    """Return a pandas matrix over the union of its states, with its row labels as a column.

    A table of transition counts has no column for a start state and no row for a terminal state.
    """
    if set(frame.index) != set(frame.columns):
        if has_default_index(frame):
            return frame
        states = list(dict.fromkeys([*frame.index, *frame.columns]))
        frame = frame.reindex(index=states, columns=states, fill_value=0)
    return frame.rename_axis(index=None).reset_index(names="")


def _convert_networkx_graph(network: Any, options: dict[str, Any]) -> tuple[object, ...]:
    """Return a networkx graph's nodes in its own order, its edges, directedness and attributes."""
    if options.get("directed") is False and network.is_directed():
        raise ValueError("`directed` contradicts the graph's own directedness")
    indices = {node: index for index, node in enumerate(network)}
    edges = list(network.edges(data=True))
    names = dict.fromkeys(name for *_, attributes in edges for name in attributes)
    columns = {name: [attributes.get(name) for *_, attributes in edges] for name in names}
    endpoints = [(indices[source], indices[target]) for source, target, _ in edges]
    return (
        list(indices),
        endpoints,
        network.is_directed(),
        _convert_columns(columns, _convert_values)[1],
    )


def _convert_csr_arrays(row_offsets: Any, column_indices: Any, weights: Any) -> tuple[object, ...]:
    indices = (
        np.ascontiguousarray(array, dtype=np.uint32) for array in (row_offsets, column_indices)
    )
    return (*indices, to_float_array(weights, "the graph's weights"))


def convert_policy(value: Any) -> object:
    """Convert a policy frame or mapping to a table. Return a name, a path or None unchanged."""
    if value is None or isinstance(value, str | os.PathLike):
        return value
    if is_table(value):
        return _frames.convert_frame(reset_named_index(value))
    if not (isinstance(value, Mapping) or hasattr(value, "iloc")):
        raise ValueError(
            _format_type_error("policy", "a name, a path, a frame or a mapping", value)
        )
    rows = [
        (state, *choice)
        for state, actions in value.items()
        for choice in (actions.items() if isinstance(actions, Mapping) else [(actions, 1)])
    ]
    names = ("state", "action", "probability")
    return _convert_columns(
        {name: [row[index] for row in rows] for index, name in enumerate(names)}, _convert_values
    )


def convert_rewards(value: Any) -> Tagged | None:
    """Convert rewards from a file, a frame, a mapping from states, or one number per state."""
    if value is None:
        return None
    if isinstance(value, str | os.PathLike):
        return "file", value
    if hasattr(type(value), "columns"):
        return _frames.convert_frame(reset_named_index(value))
    if has_default_index(value):
        return "indexed", _to_reward_vector(value)
    if hasattr(value, "items"):
        states, rewards = list(value.keys()), [reward for _, reward in value.items()]
        return "named", list(zip(states, _to_reward_vector(rewards).tolist(), strict=True))
    return "vector", _to_reward_vector(value)


def has_default_index(value: Any) -> bool:
    """Return whether `value` has an unnamed RangeIndex from 0, which need not hold labels."""
    index = getattr(value, "index", None)
    is_range = (getattr(index, "start", None), getattr(index, "step", None)) == (0, 1)
    return is_range and getattr(index, "name", None) is None


def _to_reward_vector(rewards: Any) -> Array:
    vector = to_float_array(rewards, "rewards")
    if vector.ndim != 1:
        raise ValueError(f"rewards must be one number per state, not of shape {vector.shape}")
    return vector


def is_table(value: object) -> bool:
    """Return whether `value` is a path or a data frame."""
    return isinstance(value, str | os.PathLike) or hasattr(type(value), "columns")


def is_labelled_series(value: Any) -> bool:
    """Return whether `value` is a pandas Series with a non-default index."""
    return hasattr(value, "iloc") and value.ndim == 1 and not has_default_index(value)


def is_labelled_square(value: Any) -> bool:
    """Return whether `value` is a square pandas frame with non-default labels."""
    is_square = hasattr(value, "iloc") and value.shape == (len(value),) * 2
    return is_square and not (has_default_index(value) and has_default_index(value.T))


def convert_named_parameters(values: Any) -> Tagged:
    """Convert parameters by name: either scalars, or columns with one row per subject."""
    if any(np.ndim(value) for _, value in values.items()):
        columns = zip(values, np.broadcast_arrays(*_align_series(values).values()), strict=True)
        return _convert_columns(dict(columns), _convert_values)
    scalars = to_float_array([value for _, value in values.items()], "parameters").tolist()
    return "named", list(zip(map(str, values.keys()), scalars, strict=True))


def to_float_array(values: Any, description: str) -> Array:
    """Return `values` as a contiguous float64 array. `description` names them in errors."""
    try:
        if not np.iscomplexobj(values):
            return np.ascontiguousarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        pass
    raise ValueError(_format_type_error(description, "real numbers in a regular shape", values))


def _format_type_error(description: str, expected: str, value: object) -> str:
    return f"{description} must be {expected}, and this {type(value).__name__} is not"
