"""The exact SR of a graph, or of a policy in a world."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

from srkit import _convert, _native
from srkit._environment import convert_graph_or_environment
from srkit._results import wrap_results

if TYPE_CHECKING:
    from srkit._types import Numbers, States


def solve(
    graph: Any,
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
    rows: States = None,
    columns: States = None,
    reward: Any = None,
    policy: Any = None,
    slip: float | None = None,
    step_reward: float | None = None,
    values: bool | None = None,
    encoding: str | None = None,
    na_values: Any = None,
    sheet: str | None = None,
    threads: int | None = None,
) -> Any:
    """Solve for the SR of the random walk with transitions proportional to the edge weights.

    Returns a Successor, or a Sweep if gamma is a list. Evaluation is lazy, and a row, a column or
    values are computed without forming the matrix.

    Args:
        graph: A built-in name such as "karate" or "grid:50x50", a path, a maze drawn in text,
            a frame or list of edges, a networkx graph, or a NumPy or SciPy matrix of weights.
        gamma: The discount, in [0, 1]. Default: 0.9.
        horizon: Instead of gamma: gamma = 1 − 1/horizon.
        count: Count visits from the "current" state or from the "next". Default: current.
        probability: Multiply by 1 − gamma.
        directed: The edges of a list, a path, a ring or a tree go only one way.
        from_: The column where edges start. Default: from.
        to: The column where edges end. Default: to.
        weight: The column or edge attribute of weights, or "none". If not given, one called
            weight, probability, count or edge. Any other numeric one is then an error.
        repeats: Whether rows that repeat an edge "add" up or count "once". If not given, repeats
            that matter are an error.
        terminal: States at which the walk stops.
        states: Every state, in order. They name the rows of a NumPy or SciPy matrix.
        rows: The only rows that tables and figures show.
        columns: The only columns that they show.
        reward: Rewards whose values they show: see `Successor.values`.
        policy: Take `graph` to be a world, as `run` does, and follow this policy:
            "uniform", "optimal", a table of state, action and probability, or a mapping from each
            state to an action or to their probabilities. `values()` then gives the policy's.
        slip: For a maze under a policy, the chance that a move goes another way.
        step_reward: For a maze under a policy, what each step pays.
        values: Tables and figures show the policy's values.
        encoding: The encoding of text that is not UTF-8. If not given, it is guessed and reported.
        na_values: The values that mean missing. In a file they replace NA, NaN, None and the like.
        sheet: The sheet of a workbook. If not given, the one with the required columns.
        threads: The number of threads. Default: all.

    Raises:
        ValueError: The graph or an option is invalid, or gamma is 1 and the walk may not terminate.
        OSError: A file cannot be read.

    >>> solve([("a", "b")], directed=True, gamma=0.5).values({"b": 10}).tolist()
    [5.0, 10.0]
    """
    options = {
        **locals(),
        "reward": _convert.convert_rewards(reward),
        "policy": _convert.convert_policy(policy),
    }
    source, library = convert_graph_or_environment(graph, options)
    return wrap_results(_native.solve(source, options), library, gamma, horizon)
