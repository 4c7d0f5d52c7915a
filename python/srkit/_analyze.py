"""Analyses of an SR: fields, spectrum, subgoals, similarity, occupancy and planning."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from srkit import _convert, _native
from srkit._environment import convert_graph_or_environment
from srkit._report import Report
from srkit._results import Successor, Sweep

if TYPE_CHECKING:
    from srkit._types import Array, Numbers, States

_Barriers = Iterable[tuple[Hashable, Hashable]]


class Analysis(Report):
    """The result of `analyze`. For several SRs, each array has a leading axis that indexes them."""

    @property
    def states(self) -> list[Any]:
        """The states, in the order of `vectors`, `groups` and `values`."""
        return self._labels["states"]

    @property
    def rows(self) -> list[Any]:
        """The states of the rows of `matrix` and `embedding`."""
        return self._labels.get("rows", self.states)

    @property
    def columns(self) -> list[Any]:
        """The states of the columns of `matrix`."""
        return self._labels.get("columns", self.states)

    @cached_property
    def matrix(self) -> Array:
        """Fields (as columns), dissimilarities, first occupancies, predecessors, or D."""
        matrix: Array = self._get_array("matrix", "matrix" if "matrix" in self.kinds else None)
        return matrix

    @cached_property
    def vectors(self) -> NDArray[Any]:
        """The unit-norm eigenvectors, as columns. The dtype is complex only if one is complex."""
        return np.asarray(self._get_array("vectors"))

    @property
    def eigenvalues(self) -> NDArray[Any]:
        """The SR's eigenvalues, 1/(1 − γλ)."""
        return np.asarray(self._get_array("eigenvalues"))

    @property
    def transition_eigenvalues(self) -> NDArray[Any]:
        """The transition matrix's eigenvalues, λ."""
        return np.asarray(self._get_array("transition_eigenvalues"))

    @cached_property
    def groups(self) -> NDArray[np.int64]:
        """The community of each state, numbered from 1."""
        return np.asarray(self._get_array("groups"), dtype=np.int64)

    @property
    def doors(self) -> list[tuple[Any, Any]]:
        """The edges between communities, as pairs of states."""
        if "doors" not in self.kinds:
            raise AttributeError("`doors` exists only for the subgoals analysis")
        columns = dict(self._report.of_kind("doors").table())
        endpoints = (
            [levels[code] for code in codes] for codes, levels in (columns["from"], columns["to"])
        )
        return list(zip(*endpoints, strict=True))

    @property
    def embedding(self) -> Array:
        """The two-dimensional coordinates of each of the compared `rows`."""
        return np.asarray(self._get_array("embedding"))

    @cached_property
    def values(self) -> Array:
        """The value of each state under the plan, or NaN if no terminal state is reachable."""
        return np.asarray(self._get_array("values"))

    def replan(self, reward: Any = None, *, barriers: _Barriers | None = None) -> Analysis:
        """Replan with the same default representation. An omitted argument keeps its value."""
        options = {"reward": _convert.convert_rewards(reward), "barriers": barriers}
        return Analysis(self._native.replan(options), self._library)


def analyze(
    analysis: str,
    source: Any,
    *,
    gamma: Numbers | None = None,
    horizon: Numbers | None = None,
    count: str | None = None,
    probability: bool | None = None,
    directed: bool | None = None,
    from_: str | None = None,
    to: str | None = None,
    weight: str | None = None,
    repeats: str | None = None,
    terminal: States = None,
    states: Iterable[Hashable] | None = None,
    policy: Any = None,
    slip: float | None = None,
    rows: States = None,
    columns: States = None,
    components: int | None = None,
    groups: int | None = None,
    metric: str | None = None,
    reward: Any = None,
    lambda_: float | None = None,
    step_reward: float | None = None,
    barriers: _Barriers | None = None,
    encoding: str | None = None,
    na_values: Any = None,
    sheet: str | None = None,
    threads: int | None = None,
) -> Analysis:
    """Analyse a learned or a solved SR. For options that are not listed here, see `solve`.

    Args:
        analysis: fields, spectrum, subgoals, similarity, first-occupancy, predecessors or default.
        source: A Successor, a Sweep, the path of a saved one, or anything that `solve` takes.
        rows: The only rows to give, or the states to compare.
        columns: The only columns to give, or to compare by. If not given, fields are a dozen.
        components: The number of eigenvectors. Default: 12.
        groups: The number of communities. If not given, the spectrum's largest gap decides.
        metric: How rows are compared: correlation, cosine or euclidean. Default: correlation.
        reward: For the default representation, what terminal states pay: see `Successor.values`.
        lambda_: Its cost of departing from the default moves. Default: 1.
        step_reward: What each of its steps pays. If not given, lambda × ln gamma.
        barriers: Pairs of states that no move joins any longer.
        threads: The number of threads. Default: all.

    Raises:
        ValueError: An option does not apply to `analysis`, or the result is undefined for this SR.

    >>> sorted(analyze("subgoals", "community").doors)
    [(1, 15), (5, 6), (10, 11)]
    """
    options = {
        **locals(),
        "reward": _convert.convert_rewards(reward),
        "policy": _convert.convert_policy(policy),
    }
    if isinstance(source, Successor | Sweep):
        return Analysis(_native.analyze(analysis, source._native, options), source._library)
    graph, library = convert_graph_or_environment(source, options)
    return Analysis(_native.analyze(analysis, graph, options), library)
