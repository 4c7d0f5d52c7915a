"""Simulated trajectories in an arena."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from srkit import _convert, _native
from srkit._report import Report

if TYPE_CHECKING:
    from srkit._types import Array, Columns, Extent


class Trajectory(Report):
    """Positions over time, as the table `t,x,y`. `features` accepts it, and uses its arena."""

    def __init__(self, native: _native.Trajectory, arena: Any, extent: Extent | None) -> None:
        super().__init__(native)
        self._arena = arena
        self._extent = "0:1,0:1" if arena is None and extent is None else extent

    def __reduce__(self) -> tuple[Any, ...]:
        return Trajectory, (self._native, self._arena, self._extent)

    @property
    def seed(self) -> int:
        """The random seed, either passed or generated."""
        return int(self._native.seed())

    @property
    def times(self) -> Array:
        """The time of each sample, in seconds."""
        return np.asarray(dict(self._get_encoded_columns())["t"])

    @property
    def positions(self) -> Array:
        """The x and y coordinates, with one row per sample."""
        return np.reshape(self._native.positions(), (-1, 2))

    def _get_encoded_columns(self) -> Columns:
        return self._report.table()


def roam(
    arena: Any = None,
    *,
    extent: Extent | None = None,
    duration: float | None = None,
    dt: float | None = None,
    speed: float | None = None,
    seed: int | None = None,
    threads: int | None = None,
) -> Trajectory:
    """Simulate the trajectory of a foraging rat, with randomly varying speed and turning.

    Args:
        arena: A maze, by name, as a path or as text. If not given, an open box.
        extent: The ends of its floor along x and y. If not given, its longer side is 1.
        duration: The length of the path, in seconds. Default: 600.
        dt: The seconds between samples. Default: 0.02.
        speed: The mean distance a second. Default: a tenth of the longer side.
        seed: The seed. If not given, one is drawn and kept as `Trajectory.seed`.
        threads: The number of threads. Default: all.

    >>> roam("four-rooms", duration=60, seed=1).positions.shape
    (3001, 2)
    """
    options = {**locals(), "arena": None if arena is None else _convert.convert_graph(arena)[0]}
    return Trajectory(_native.roam(options), arena, extent)
