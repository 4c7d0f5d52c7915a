"""The results of `learn` and `solve`: a single SR, or a sweep of several."""

from __future__ import annotations

import html
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np

from srkit import _convert, _frames, _native
from srkit._figure import Figure, plot_result

if TYPE_CHECKING:
    from srkit._types import Array, Path, States

_Self = TypeVar("_Self", bound="_Result")

# Printing a result must not trigger a long solve, or render a very large figure.
_MAX_PREVIEW_STATES = 1000
_MAX_PREVIEW_PANELS = 25
_SEQUENCE_TYPES = (list, tuple, range)


class _Result:
    def __init__(self, native: _native.Results, library: str | None = None) -> None:
        self._native = native
        self._library = library

    @property
    def states(self) -> list[Any]:
        """The states, in the order of the rows and the columns."""
        return self._native.states()

    @property
    def actions(self) -> list[Any] | None:
        """The actions, if the SR is over states and actions."""
        return self._native.actions()

    @property
    def summary(self) -> str:
        """A one-line summary of the input and how it was interpreted."""
        return self._native.get_summary()

    def probability(self: _Self) -> _Self:
        """Return the result multiplied by 1 − gamma, unless it is already normalised."""
        return type(self)(self._native.with_probability(True), self._library)

    def counts(self: _Self) -> _Self:
        """Return the result as discounted visit counts. This is the inverse of `probability`."""
        return type(self)(self._native.with_probability(False), self._library)

    def to_frame(
        self,
        *,
        rows: States = None,
        columns: States = None,
        reward: Any = None,
        whole: bool = False,
    ) -> Any:
        """Return the long-format table, in the input's library, else pandas, else polars.

        `rows` and `columns` select a part of the SR, `reward` selects its values, and `whole`
        selects the full matrix. The default is the selection that was passed to `learn` or `solve`.
        """
        selection = self._select_entries(rows, columns, reward, whole)
        return _frames.create_frame(selection.build_table(), self._library)

    def plot(
        self,
        path: Path | None = None,
        *,
        rows: States = None,
        columns: States = None,
        reward: Any = None,
        whole: bool = False,
    ) -> Figure:
        """Plot the matrix as a heatmap, or rows, columns or values on the maze or graph.

        The options are those of `to_frame`. If `path` is given, the figure is also saved there.
        """
        return plot_result(self._select_entries(rows, columns, reward, whole), path)

    def save(self, path: Path) -> None:
        """Write an npz that `load` reads, or the long-format table as csv, tsv or parquet."""
        self._native.save(path)

    def _select_entries(
        self, rows: States, columns: States, reward: Any, is_full_matrix: bool
    ) -> _native.Results:
        rewards = _convert.convert_rewards(reward)
        options = {"rows": rows, "columns": columns, "reward": rewards, "whole": is_full_matrix}
        return self._native.select_view(options)

    def __repr__(self) -> str:
        is_solved = self._native.alpha() is None
        if is_solved and self._native.shape()[0] > _MAX_PREVIEW_STATES:
            other_count = len(self._native) - 1
            return self._native.format_caption() + (
                f" and {other_count:,} more" if other_count else ""
            )
        return self._native.format_preview()

    def _repr_html_(self) -> str:
        state_count, *action_counts, _ = self._native.shape()
        panel_count = len(self._native) * max(action_counts, default=1)
        if state_count > _MAX_PREVIEW_STATES or panel_count > _MAX_PREVIEW_PANELS:
            return f"<pre>{html.escape(repr(self))}</pre>"
        return f"<div>{self.plot().svg}<p>{html.escape(self.summary)}</p></div>"


class Successor(_Result):
    """One SR, learned or solved. Rows are "from", and columns are "to"."""

    @property
    def matrix(self) -> Array:
        """The read-only matrix. With actions, its axes are state, action and future state.

        A solved matrix is computed on first access, which raises MemoryError if it would not fit.
        """
        return self._native.compute_matrix()

    @property
    def alpha(self) -> float | None:
        """The learning rate, or None if the SR was solved."""
        return self._native.alpha()

    @property
    def gamma(self) -> float:
        """The discount factor."""
        return self._native.gamma()

    @property
    def lambda_(self) -> float:
        """The decay of eligibility traces."""
        return self._native.trace_decay() or 0.0

    @property
    def count(self) -> str:
        """Whether visits count from the "current" state or from the "next"."""
        return self._native.count()

    @property
    def group(self) -> dict[str, Any]:
        """This SR's value in each of the `by` columns."""
        return dict(zip(*self._native.group(), strict=True))

    @property
    def rewards(self) -> Array | None:
        """The reward of each state, if rewards were learned or given."""
        return self._native.rewards()

    def row(self, state: Hashable) -> Array:
        """Return the expected discounted visits from `state` to each state."""
        return self._native.compute_row(state).reshape(self._native.shape()[1:])

    def column(self, state: Hashable) -> Array:
        """Return the expected discounted visits from each state to `state`."""
        return self._native.compute_column(state).reshape(self._native.shape()[:-1])

    def values(self, reward: Any = None) -> Array:
        """Return the value of each state, M·r, for `reward` or else for the SR's own rewards.

        `reward` is a mapping from states, one number per state, or a table of `state,reward`.
        """
        return self._native.compute_values(_convert.convert_rewards(reward)).reshape(
            self._native.shape()[:-1]
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.matrix, dtype) if copy else np.asarray(self.matrix, dtype)


class Sweep(_Result, Sequence[Successor]):
    """A sequence of SRs, ordered by group and then by alpha, gamma and lambda."""

    def __len__(self) -> int:
        return len(self._native)

    @overload
    def __getitem__(self, index: int) -> Successor: ...
    @overload
    def __getitem__(self, index: slice) -> Sweep: ...
    def __getitem__(self, index: int | slice) -> Successor | Sweep:
        indices = range(len(self))[index]
        if isinstance(indices, range):
            return Sweep(self._native.select_members(list(indices)), self._library)
        return Successor(self._native.select_members([indices]), self._library)

    def where(self, **wanted: object) -> Sweep:
        """Return the SRs with the given rates or groups, as in `where(gamma=0.8, subject=3)`."""
        settings = [
            {"alpha": sr.alpha, "gamma": sr.gamma, "lambda_": sr.lambda_, **sr.group} for sr in self
        ]
        if unknown := wanted.keys() - settings[0].keys():
            raise ValueError(f"a sweep has no {min(unknown)!r}; it has {', '.join(settings[0])}")
        matching_indices = [
            index for index, setting in enumerate(settings) if setting == setting | wanted
        ]
        if not matching_indices:
            raise ValueError(f"the sweep has no SR with {wanted}")
        return Sweep(self._native.select_members(matching_indices), self._library)


def wrap_results(native: _native.Results, library: str | None, *rates: object) -> Any:
    """Return a Sweep if `native` has several SRs or a rate is a sequence, or else a Successor."""
    for rate in rates:
        if rate is None or type(rate) is float:
            continue
        if isinstance(rate, _SEQUENCE_TYPES) or getattr(rate, "ndim", 0) > 0:
            return Sweep(native, library)
    return (Successor if len(native) == 1 else Sweep)(native, library)
