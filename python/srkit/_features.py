"""Linear successor features."""

from __future__ import annotations

import numbers
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from srkit import _alignment, _convert, _feature_inputs, _frames, _native
from srkit._options import collect_options
from srkit._report import Report
from srkit._roam import Trajectory

if TYPE_CHECKING:
    from collections.abc import Sequence

    from srkit._types import Array, Extent, Names, States


class Features(Report[_native.Features]):
    """Successor features ψ = Mφ, optionally with reward weights w that define values w·ψ.

    `phi`, `psi` and `values` return one row for each position or feature vector in `at`, or by
    default for each of the `places`. For a single position they return a vector.
    """

    @property
    def names(self) -> list[Any]:
        """The names of the features, in order."""
        return self._labels["features"]

    @property
    def states(self) -> list[Any] | None:
        """The states, if the features were given per state."""
        return self._labels.get("states")

    @property
    def contexts(self) -> list[Any] | None:
        """The contexts, if each has its own weights."""
        return self._labels.get("contexts")

    @cached_property
    def matrix(self) -> Array:
        """The matrix M. With one-hot features it is the transpose of the tabular SR."""
        return np.asarray(self._get_array("matrix", "matrix"))

    @property
    def weights(self) -> Array:
        """The reward weight of each feature, with one row per context if there are `contexts`."""
        weights: Array = self._get_array("weights", "matrix")
        return weights if self.contexts else weights[0]

    @property
    def places(self) -> Array:
        """The centre of each spatial bin near the trajectory, or the features of each state."""
        return np.asarray(self._get_array("places", "matrix"))

    @property
    def centres(self) -> Array:
        """The centre of each place cell."""
        return np.asarray(self._get_array("centres", "matrix"))

    def select(self, *, at: Any = None, weights: Any = None, columns: States = None) -> Features:
        """Return a result with the same M and different `at`, `weights` or `columns`.

        See `features` for the arguments.
        """
        if at is None and weights is None and columns is None:
            return self
        if self._is_one_row(at):
            at = _stack_rows([at])
        elif isinstance(at, list | tuple) and at and all(map(_alignment.is_series, at)):
            at = _stack_rows(at)
        rows = None if at is None else _feature_inputs.convert_time_series(at)[0]
        table = _feature_inputs.convert_weights(weights, self.names)
        native_view = self._native.select_view(rows, {"weights": table, "columns": columns})
        return Features(native_view, self._library)

    def phi(self, at: Any = None) -> Array:
        """Return the features φ for `at`."""
        return self._compute_output("phi", at)

    def psi(self, at: Any = None) -> Array:
        """Return the successor features ψ for `at`."""
        return self._compute_output("psi", at)

    def values(self, weights: Any = None, *, at: Any = None, context: Any = None) -> Array:
        """Return the values w·ψ for `at`, using `weights` if given.

        Unless `context` selects one, the result has one column per context.
        """
        weighted_view = self.select(weights=weights)
        values, contexts = (
            weighted_view._compute_output("values", at),
            weighted_view.contexts or [None],
        )
        if context is not None and context not in contexts:
            raise ValueError(f"there is no context {context!r}; there are {weighted_view.contexts}")
        return np.take(values, contexts.index(context), axis=-1) if context in contexts else values

    @cached_property
    def _labels(self) -> dict[str, list[Any]]:
        return dict(self._native.list_axis_labels("matrix"))

    def _compute_output(self, output_name: str, at: Any) -> Array:
        native_view = self.select(at=at)._native
        values: Array = getattr(native_view, f"compute_{output_name}")()
        return values if self._is_one_row(at) else values.reshape(native_view.count_rows(), -1)

    def _is_one_row(self, at: Any) -> bool:
        if _alignment.is_series(at):
            return self._native.input_count() > 1
        if isinstance(at, list | tuple | np.ndarray):
            return bool(len(at) and np.isscalar(at[0]) and self._native.input_count() > 1)
        return isinstance(at, numbers.Real)


def _stack_rows(rows: Sequence[Any]) -> Any:
    """Stack `rows` into a matrix, or into a mapping of columns if they are labelled Series."""
    if all(map(_alignment.is_series, rows)) and not all(map(_alignment.has_default_index, rows)):
        rows = _alignment.align_rows(rows)
        return dict(zip(rows[0].index, map(list, zip(*rows, strict=True)), strict=True))
    return np.reshape(rows, (len(rows), -1))


# Options generated by scripts/generate: features
def features(
    data: Any,
    *,
    position: Names | None = None,
    inputs: Names | None = None,
    time: str | None = None,
    state: str | None = None,
    from_: str | None = None,
    to: str | None = None,
    episode: Names | None = None,
    features: Any = None,
    terminal: States = None,
    basis: str | None = None,
    arena: Any = None,
    extent: Extent | None = None,
    method: str | None = None,
    alpha: float | None = None,
    gamma: float | None = None,
    horizon: float | None = None,
    tau: float | None = None,
    gap: float | None = None,
    lambda_: float | None = None,
    count: str | None = None,
    trace: str | None = None,
    init: str | None = None,
    reward: str | None = None,
    context: str | None = None,
    reward_alpha: float | None = None,
    weights: Any = None,
    at: Any = None,
    columns: States = None,
    order: Names | None = None,
    filter: Names | None = None,
    encoding: str | None = None,
    na_values: Any = None,
    sheet: str | None = None,
    threads: int | None = None,
) -> Features:
    """Learn successor features.

    Args:
        data: A path or several, a data frame, a dict of arrays, a Trajectory, a matrix with one
            row per sample, or a list of matrices. With `features`, any states that `learn` takes.
        position: The one to three coordinate columns of a position. A matrix in an npz file is
            named once. With a `basis`, a matrix holds positions.
        inputs: The columns that hold the features themselves.
            Default: every column that has no other role.
        time: The column of sample times.
        state: With `features`, the column of states, where each row is a visit.
            Default: the only column, or state.
        from_: With `features`, the column of source states, where each row is a transition.
            Default: from.
        to: With `features`, the column of target states, where each row is a transition.
            Default: to.
        episode: The columns that identify an episode. No transition or eligibility trace crosses a
            change in them.
        features: The features of each state: a table with one row per state. A text column is
            one-hot encoded. Also accepts a mapping or a matrix.
        terminal: The states that end an episode.
        basis: The basis functions of a position: `place:N[:WIDTH]`, `tiles:N[:TILINGS]` or
            `fourier:ORDER`. Default: place:100.
        arena: A maze that fills the extent, and whose walls the place cells respect.
        extent: The lower and upper bounds of each axis.
            Default: those of the positions, or for an arena a longer side of 1.
        method: The estimator: cross-validated least squares, temporal-difference (TD) learning, or
            the TD fixed point. `alpha`, `reward_alpha` and `trace` imply "td". One of "ridge",
            "td", "lstd". Default: ridge.
        alpha: The TD learning rate. Must be above 0 and finite.
            Default: 0.1 divided by the largest squared feature norm.
        gamma: The discount factor per step, or with `time` per typical step. Must be from 0 to 1.
            Default: 0.9.
        horizon: Instead of `gamma`, the effective horizon in steps, at least 1: gamma = 1 -
            1/horizon.
        tau: Instead of `gamma`, the time constant of discounting: a step of duration dt is
            discounted by exp(-dt/tau). Must be above 0 and finite.
        gap: The longest interval between samples that does not end an episode. Must be above 0 and
            finite. Default: ten typical steps.
        lambda_: The decay rate of eligibility traces. Must be from 0 to 1.
            Default: cross-validated under ridge, and otherwise 0.
        count: The step from which features are summed. One of "current", "next". Default: current.
        trace: The kind of eligibility trace in TD learning. One of "dutch", "accumulating",
            "replacing". Default: dutch.
        init: The initial matrix M. One of "identity", "zero".
            Default: identity, or zero when counting from the next step.
        reward: Learn the reward weights from the rewards in this column.
        context: Learn separate reward weights for each value in this column.
        reward_alpha: The learning rate of the reward weights. Must be above 0 and finite.
            Default: 0.1 divided by the largest squared feature norm.
        weights: Reward weights that replace any learned ones: a table of feature, weight and
            optionally context. Also accepts a vector, or a mapping from features or from contexts.
        at: The positions, or the feature vectors, at which fields and values are evaluated.
        columns: Report only these features' fields.
        order: Sort each subject's or group's rows by these columns. Without it, rows keep their
            order and a decreasing trial counter is an error, which "none" suppresses.
        filter: Keep only the rows that meet every condition, like "type=picture",
            "key!=space,enter" or "block>0". Removing the other rows does not break the sequence.
        encoding: The encoding of text that is not UTF-8 and has no byte-order mark, such as
            "windows-1251". Default: detected and reported.
        na_values: The values that mean missing. In a file they replace NA, NaN, null, None and the
            like. An empty cell is always missing.
        sheet: The sheet of a workbook. Default: the one with the required columns.
        threads: The number of threads. Default: all.

    Raises:
        ValueError: The data or an option is invalid, time decreases, or TD learning diverged.

    >>> kinds = {"a": {"red": 1}, "b": {"blue": 1}}
    >>> features(["a", "b"] * 5, features=kinds, gamma=0.5).values({"red": 3})
    array([4., 2.])
    """
    options = collect_options(locals(), "data", "at", "weights", "columns")
    if isinstance(data, Trajectory) and inputs is None:
        options.update(time=time or "t", position=["x", "y"] if position is None else position)
        if position is None and arena is None and extent is None:
            has_walls = data._arena is not None and str(basis or "place").startswith("place")
            arena, options["extent"] = data._arena if has_walls else None, data._extent
    elif isinstance(time, str):
        data = _frames.convert_time_to_seconds(data, time)
    options["features"] = _feature_inputs.convert_features(features, state)
    options["arena"] = None if arena is None else _convert.convert_graph(arena)[0]
    source, library = (
        _feature_inputs.convert_time_series if features is None else _convert.convert_data
    )(data)
    result = Features(_native.learn_features(source, options), library)
    return result.select(at=at, weights=weights, columns=columns)
