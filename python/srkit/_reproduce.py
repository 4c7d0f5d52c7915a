"""Reproductions of published results."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

from srkit import _frames, _native
from srkit._figure import Figure

if TYPE_CHECKING:
    from srkit._types import Path


class Reproduction:
    """A paper's claims and the measured results. Its printed form shows both."""

    def __init__(self, native: _native.Reproduction) -> None:
        self._native = native
        self.seed: int = native.seed()
        """The random seed, either passed or generated."""

    @cached_property
    def claims(self) -> Any:
        """The table `claim,published,measured,holds`."""
        return _frames.create_frame(self._native.claims(), None)

    @cached_property
    def tables(self) -> dict[str, Any]:
        """The other tables, by name."""
        return {name: _frames.create_frame(table, None) for name, table in self._native.tables()}

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """The figures, by name."""
        return {name: Figure(figure) for name, figure in self._native.figures()}

    def save(self, folder: Path) -> None:
        """Write claims.csv, each other table as CSV, and each figure as PNG and PDF."""
        self._native.save(folder)

    def __repr__(self) -> str:
        return str(self._native)

    def __reduce__(self) -> tuple[Any, ...]:
        return Reproduction, (self._native,)


def reproduce(
    name: str | None = None,
    *,
    runs: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
) -> Any:
    """Rerun a published result, and return a `Reproduction`. Without a name, list the papers.

    Args:
        runs: How many times each agent is run. Default: as listed.
        seed: The seed. If not given, one is drawn and kept as `Reproduction.seed`.
        threads: The number of threads. Default: all.

    >>> reproduce("devaluation", runs=10, seed=1).claims.holds.all().item()
    True
    """
    if name is None:
        return _frames.create_frame(_native.papers(), None)
    return Reproduction(_native.reproduce(name, {"runs": runs, "seed": seed, "threads": threads}))
