"""Simulated transitions on a graph."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from srkit import _convert, _frames, _native

if TYPE_CHECKING:
    from srkit._types import Columns, Path, States


class Walk:
    """Simulated transitions, which `learn` accepts. `walk["from"]` and `walk["to"]` are arrays."""

    def __init__(self, native: _native.Walk, library: str | None = None) -> None:
        self._native = native
        self._library = library

    @property
    def seed(self) -> int:
        """The random seed, either passed or generated."""
        return self._native.seed()

    @property
    def summary(self) -> str:
        """A one-line summary of the input and the simulation."""
        return self._native.summary()

    def to_frame(self) -> Any:
        """Return `from,to`, with `episode` if the walk can end, or `pass` for shuffled edges."""
        return _frames.create_frame(self._get_encoded_columns(), self._library)

    def save(self, path: Path) -> None:
        """Write the table to `path`, in the format of its extension: csv, tsv or parquet."""
        self._native.save(path)

    def __len__(self) -> int:
        return len(self._native)

    def __getitem__(self, column: str) -> Any:
        codes, levels = dict(self._get_encoded_columns())[column]
        is_homogeneous = set(map(type, levels)) in ({int}, {float}, {str})
        return (np.array(levels) if is_homogeneous else np.fromiter(levels, object))[codes]

    def __repr__(self) -> str:
        return f"{self.summary}\n{self._native.preview()}"

    def _get_encoded_columns(self) -> Columns:
        return self._native.table()


def walk(
    graph: Any,
    *,
    steps: int | None = None,
    start: Hashable = None,
    shuffle_edges: int | None = None,
    seed: int | None = None,
    directed: bool | None = None,
    from_: str | None = None,
    to: str | None = None,
    weight: str | None = None,
    repeats: str | None = None,
    terminal: States = None,
    states: Iterable[Hashable] | None = None,
    encoding: str | None = None,
    na_values: Any = None,
    sheet: str | None = None,
    threads: int | None = None,
) -> Walk:
    """Simulate a random walk, with transition probabilities proportional to the edge weights.

    A new episode begins at a terminal state or a state with no outgoing edge. For `graph` and the
    options that are not listed here, see `solve`.

    Args:
        steps: The number of transitions. Default: 1000.
        start: Where each episode begins. If not given, a maze's S, or a state at random.
        shuffle_edges: Instead of walking, give every edge once in random order, this many times.
        seed: The seed. If not given, one is drawn and kept as `Walk.seed`.

    >>> walk("ring:3", directed=True, start=1, steps=4)["to"].tolist()
    [2, 3, 1, 2]
    """
    options = locals().copy()
    source, library = _convert.convert_graph(graph, options)
    return Walk(_native.walk(source, options), library)
