"""The base class of results that have several kinds of table and figure."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from srkit import _frames, _native
from srkit._figure import Figure, plot_result

if TYPE_CHECKING:
    from srkit._types import Path

_Native = TypeVar("_Native", bound=_native.Report)


class Report(Generic[_Native]):
    """The tables, figures and files of any result. A subclass adds what is particular to one."""

    def __init__(self, native: _Native, library: str | None = None) -> None:
        self._native = native
        self._library = library

    @property
    def summary(self) -> str:
        """A one-line summary of the input and the result."""
        return self._native.get_summary()

    @property
    def kinds(self) -> list[str]:
        """The kinds of table and figure. The first is the default."""
        return self._native.list_table_kinds()

    def to_frame(self, kind: str | None = None) -> Any:
        """Return the table of `kind`, in the input's library, else pandas, else polars."""
        return _frames.create_frame(self._native.build_table(kind), self._library)

    def plot(self, path: Path | None = None, *, kind: str | None = None) -> Figure:
        """Plot the figure of `kind`, and save it to `path` if given."""
        return plot_result(self._native, path, kind)

    def save(self, path: Path, *, kind: str | None = None) -> None:
        """Write a table as csv, tsv or parquet, or the arrays as npz."""
        self._native.save(path, kind)

    def __repr__(self) -> str:
        return f"{self.summary}\n\n{self._native.format_preview()}"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._native, self._library)

    @cached_property
    def _labels(self) -> dict[str, list[Any]]:
        return dict(self._native.list_axis_labels())

    def _get_array(self, name: str, kind: str | None = None) -> Any:
        arrays = {array[0]: array[1:] for array in self._native.build_arrays(kind)}
        if name not in arrays:
            available_names = ", ".join(key for key in arrays if not key.endswith("_imaginary"))
            raise AttributeError(f"this result has no {name}; it has {available_names}")
        real_part, *imaginary_parts = (
            (chunks[0] if len(chunks) == 1 else np.concatenate(chunks)).reshape(shape)
            for shape, chunks in filter(None, map(arrays.get, (name, f"{name}_imaginary")))
        )
        return real_part + 1j * imaginary_parts[0] if imaginary_parts else real_part
