"""Conversion between data frames and the columns of the extension."""

from __future__ import annotations

from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, cast

import narwhals.stable.v2 as nw
import numpy as np

if TYPE_CHECKING:
    from srkit._types import Columns, Tagged


# Cached by type, because narwhals takes longer to wrap a frame than a small SR takes to learn.
_LIBRARY_BY_TYPE: dict[type, str] = {}


def get_library(value: object) -> str | None:
    """Return the name of the library of a frame or a series, or None for any other value."""
    names = ("null_count", "iloc", "columns")
    if type(value) not in _LIBRARY_BY_TYPE and any(hasattr(value, name) for name in names):
        narwhals_value = nw.from_native(cast("Any", value), allow_series=True, pass_through=True)
        if isinstance(narwhals_value, nw.DataFrame | nw.LazyFrame | nw.Series):
            _LIBRARY_BY_TYPE[type(value)] = str(narwhals_value.implementation.value)
    return _LIBRARY_BY_TYPE.get(type(value))


def unwrap_arrow(value: Any) -> Any:
    """Return an Arrow array as a chunked array and a record batch as a table, for narwhals."""
    if not type(value).__module__.startswith("pyarrow"):
        return value
    pyarrow = import_module("pyarrow")
    if isinstance(value, pyarrow.Array):
        return pyarrow.chunked_array([value])
    return pyarrow.Table.from_batches([value]) if isinstance(value, pyarrow.RecordBatch) else value


def collect_frame(frame: Any) -> Any:
    """Return a lazy frame as an eager one."""
    if hasattr(frame, "iloc"):
        return frame
    narwhals_frame = nw.from_native(unwrap_arrow(frame))
    return (
        narwhals_frame.collect() if isinstance(narwhals_frame, nw.LazyFrame) else narwhals_frame
    ).to_native()


def convert_frame(frame: Any) -> Tagged:
    """Return the column names of `frame`, and a function that converts one column by index."""
    is_pandas = hasattr(frame, "iloc")
    eager_frame = frame if is_pandas else nw.from_native(collect_frame(frame), eager_only=True)
    names = list(eager_frame.columns)

    def convert_column(index: int, as_text: bool) -> object:
        series = frame.iloc[:, index] if is_pandas else eager_frame.get_column(names[index])
        return format_values(series.to_list()) if as_text else convert_series(series)

    return "table", (list(map(str, names)), convert_column)


def format_values(values: Iterable[object]) -> list[str | None]:
    """Return `values` as strings, keeping None."""
    return [None if value is None else str(value) for value in values]


def convert_time_to_seconds(frame: Any, time: str) -> Any:
    """Return `frame` with a date or duration column `time` as seconds since its minimum."""
    if not (get_library(frame) and hasattr(type(frame), "columns")):
        return frame
    narwhals_frame = nw.from_native(frame)
    if narwhals_frame.collect_schema().get(time) not in (nw.Datetime, nw.Duration):
        return frame
    elapsed_time = nw.col(time) - nw.col(time).min()
    return narwhals_frame.with_columns(elapsed_time.dt.total_microseconds() / 1e6).to_native()


def convert_series(series: Any) -> object:
    """Convert `series` to a numeric array if possible, or else to codes and levels, or a list."""
    series = nw.from_native(series, series_only=True)
    if series.dtype.is_float():
        return np.ascontiguousarray(series.cast(nw.Float64).to_numpy(), dtype=np.float64)
    if series.dtype.is_integer() and series.dtype != nw.UInt64 and not series.null_count():
        return np.ascontiguousarray(series.to_numpy(), dtype=np.int64)
    if categorical := _encode_categorical(series):
        return categorical
    if series.implementation.is_pandas():
        codes, levels = series.to_native().factorize()
        return codes.astype(np.uint32), levels.tolist()
    if series.dtype in (nw.Categorical, nw.Enum):
        series = series.cast(nw.String)
    if series.dtype != nw.String or series.null_count() == len(series):
        return series.to_list()
    levels = series.drop_nulls().unique().to_list()
    codes = series.replace_strict(levels, range(len(levels)), return_dtype=nw.Int64)
    return codes.fill_null(-1).to_numpy().astype(np.uint32), levels


def _encode_categorical(series: Any) -> tuple[Any, list[Any], str] | None:
    """Return the codes and the categories of a series whose type declares their order."""
    native_series = series.to_native()
    if series.dtype not in (nw.Categorical, nw.Enum):
        return None
    if series.implementation.is_pandas() and hasattr(native_series, "cat"):
        codes, categories = native_series.cat.codes, native_series.cat.categories.tolist()
    elif series.implementation.is_pyarrow() and len(native_series):
        array = native_series.combine_chunks()
        codes, categories = array.indices.cast("int64").fill_null(-1), array.dictionary.to_pylist()
    elif series.implementation.is_polars() and series.dtype == nw.Enum:
        codes = native_series.to_physical().cast(int).fill_null(-1)
        categories = native_series.dtype.categories.to_list()
    else:
        return None
    return np.asarray(codes).astype(np.uint32), categories, "categorical"


def append_columns(
    frame: Any, columns: Columns, library: str | None, replaced_name: str | None = None
) -> Any:
    """Return `frame` with those of `columns` that it lacks, and with `replaced_name` replaced.

    The frame's other columns keep their types. If `frame` is None, the result has only `columns`.
    """
    if frame is None:
        return create_frame(columns, library)
    names = frame.column_names if library == "pyarrow" else frame.columns
    retained_names = set(map(str, names)) - {replaced_name}
    new_series = {
        name: _create_series(name, values, library)
        for name, values in columns
        if name not in retained_names
    }
    if library == "pandas":
        return frame.reset_index(drop=True).assign(**new_series)
    return nw.from_native(frame).with_columns(**new_series).to_native()


def create_frame(columns: Columns, library: str | None) -> Any:
    """Return `columns` as a frame of `library`, falling back to pandas and then to polars."""
    preferred_libraries = [library] if library in ("pandas", "polars", "pyarrow") else []
    backend: Any = next(filter(find_spec, [*preferred_libraries, "pandas", "polars"]), None)
    if backend is None:
        raise ImportError("to_frame() needs pandas or polars; save() writes a table without them")
    series = {name: _create_series(name, values, backend) for name, values in columns}
    if backend == "pandas":
        # narwhals would convert each string to an object, and copy each array.
        return import_module(backend).DataFrame(series, copy=False)
    return nw.from_dict(series, backend=backend).to_native()


def _create_series(name: str, values: Any, backend: Any) -> Any:
    if not isinstance(values, tuple):
        return values if backend == "pandas" else _create_nullable_series(name, values, backend)
    codes, levels = values
    types = set(map(type, levels))
    has_missing = codes.max(initial=0) >= len(levels)
    if types <= {int, float} and not has_missing:
        return np.array(levels)[codes]
    # Only pandas can hold tuples, or several types, in one column.
    if backend != "pandas" and types not in ({bool}, {int}):
        levels = list(map(float if types <= {int, float} else str, levels))
    if has_missing:
        codes, levels = np.minimum(codes, len(levels)), [*levels, None]
    level_series = nw.new_series(name, levels, backend=backend)
    return (
        level_series.to_native().array.take(codes) if backend == "pandas" else level_series[codes]
    )


def _create_nullable_series(name: str, numbers: Any, backend: Any) -> Any:
    """Return `numbers` as a series with NaN as null, since only pandas treats NaN as missing."""
    series = nw.new_series(name, numbers, backend=backend)
    return series.fill_nan(None) if np.isnan(numbers).any() else series
