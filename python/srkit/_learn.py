"""Temporal-difference learning of the SR."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from srkit import _convert, _native
from srkit._results import Successor, Sweep, wrap_results

if TYPE_CHECKING:
    from srkit._types import Names, Numbers, States


def learn(
    data: Any,
    *,
    alpha: Numbers | None = None,
    gamma: Numbers | None = None,
    horizon: Numbers | None = None,
    lambda_: Numbers | None = None,
    count: str | None = None,
    trace: str | None = None,
    init: Any = None,
    bidirectional: bool | None = None,
    probability: bool | None = None,
    state: str | None = None,
    from_: str | None = None,
    to: str | None = None,
    episode: Names | None = None,
    by: Names | None = None,
    action: str | None = None,
    reward: str | None = None,
    reward_alpha: float | None = None,
    terminal: States = None,
    states: Iterable[Hashable] | None = None,
    graph: Any = None,
    directed: bool | None = None,
    rows: States = None,
    columns: States = None,
    order: Names | None = None,
    filter: Names | None = None,
    encoding: str | None = None,
    na_values: Any = None,
    sheet: str | None = None,
    threads: int | None = None,
) -> Any:
    """Learn the SR from observed states.

    Returns a Successor, or a Sweep if `by` is given or a rate is a list. An option that is None
    takes its value from a saved SR passed as `init`, or else its default.

    Args:
        data: A path or several, a data frame, a dict of columns, a Walk, a sequence of states,
            or a list of episodes.
        alpha: The learning rate, in (0, 1]. Default: 0.1.
        gamma: The discount, in [0, 1]. Default: 0.9.
        horizon: Instead of gamma: gamma = 1 − 1/horizon.
        lambda_: The decay of eligibility traces, in [0, 1]. Default: 0.
        count: Count visits from the "current" state or from the "next". Default: current.
        trace: "dutch", "accumulating" or "replacing". Default: dutch.
        init: "identity", "zero", "uniform", a number, a matrix, or an SR or its npz to go on
            from. If not given, the identity, or zero when counting from the next state.
        bidirectional: Learn each transition both ways.
        probability: Multiply by 1 − gamma.
        state: The column in which each row is a visit. If not given, the only one, or `state`.
        from_: The column where each row's transition starts. Default: from.
        to: The column where it ends. Default: to.
        episode: No transition or trace crosses a change in these columns.
        by: Learn one SR for each value of these columns.
        action: Learn an SR over states and the actions in this column.
        reward: Also learn each state's reward from this column.
        reward_alpha: The learning rate of rewards. Default: alpha.
        terminal: States that end an episode.
        states: Every state, in order. If not given, a categorical's levels, or else those seen.
        graph: The graph or maze that the states belong to, for `plot` to draw on.
        directed: That graph's edges go only one way.
        rows: The only rows that tables and figures show.
        columns: The only columns to learn.
        order: Sort each group's rows by these columns. If not given, a trial counter that runs
            backward is an error, and "none" accepts that.
        filter: Keep only the rows that meet conditions like "type=picture", "key!=space" or
            "block>0". Others are removed without breaking the sequence.
        encoding: The encoding of text that is not UTF-8. If not given, it is guessed and reported.
        na_values: The values that mean missing. In a file they replace NA, NaN, None and the like.
        sheet: The sheet of a workbook. If not given, the one with the required columns.
        threads: The number of threads. Default: all.

    Raises:
        ValueError: The data or an option is invalid, or learning diverged.
        OSError: A file cannot be read.
        MemoryError: The result would not fit in memory.

    >>> learn([0, 1, 2], alpha=1, gamma=0.5, lambda_=1).row(0).tolist()
    [1.0, 0.5, 0.25]
    """
    options = locals().copy()
    source, library = _convert.convert_data(data)
    if init is not None:
        options.update(convert_init(init, options["states"]))
    if graph is not None:
        options["graph"] = _convert.convert_graph(graph, options)[0]
    native = _native.learn(source, options)
    if by is not None:
        return Sweep(native, library)
    return wrap_results(native, library, alpha, gamma, horizon, lambda_)


def convert_init(init: Any, states: Iterable[Hashable] | None) -> dict[str, object]:
    """Return the options that `init` sets. The labels of a frame are interpreted as states."""
    if isinstance(init, Successor | Sweep):
        return {"init": init._native}
    if init is None or isinstance(init, str | os.PathLike):
        return {"init": init}
    matrix = _convert.to_float_array(init, "`init`")
    # A default index counts as labels if it equals the set of states.
    is_indexed_by_states = hasattr(init, "iloc") and set(init.index) == set(
        () if states is None else states
    )
    if not (_convert.is_labelled_square(init) or is_indexed_by_states):
        return {"init": matrix if isinstance(init, Iterable) else matrix.item()}
    rows = init.columns if _convert.has_default_index(init) else init.index
    order = list(rows if states is None else states)
    axes = [
        {str(label): index for index, label in enumerate(axis)} for axis in (rows, init.columns)
    ]
    if any(axis.keys() != set(map(str, order)) for axis in axes):
        raise ValueError("the labels of the rows and the columns of `init` are not the `states`")
    indices = ([axis[str(state)] for state in order] for axis in axes)
    return {"init": matrix[np.ix_(*indices)], "states": order}
