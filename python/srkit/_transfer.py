"""Transfer between tasks, by successor features and generalised policy improvement."""

from __future__ import annotations

import numbers
from typing import TYPE_CHECKING, Any

from srkit import _feature_inputs, _native
from srkit._environment import convert_graph_or_environment
from srkit._report import Report

if TYPE_CHECKING:
    from srkit._types import Names, States


class Transfer(Report):
    """Each agent's performance on each task. Its kinds are tasks, curves and weights."""

    @property
    def seed(self) -> int:
        """The random seed, either passed or generated."""
        return int(self._native.seed())


def transfer(
    world: Any,
    *,
    features: Any = None,
    collect: bool | None = None,
    tasks: Any = None,
    agent: Names | None = None,
    steps: int | None = None,
    max_steps: int | None = None,
    runs: int | None = None,
    alpha: float | None = None,
    reward_alpha: float | None = None,
    known_weights: bool | None = None,
    gamma: float | None = None,
    epsilon: float | None = None,
    slip: float | None = None,
    start: States = None,
    terminal: States = None,
    encoding: str | None = None,
    na_values: Any = None,
    sheet: str | None = None,
    seed: int | None = None,
    threads: int | None = None,
) -> Transfer:
    """Run agents on a sequence of tasks with the reward φ·w. For unlisted options, see `run`.

    Args:
        world: Anything that `World` takes, or a Gymnasium environment that has a table `P`.
        features: The features of some states, in any form that `features` takes. If not given, a
            maze's letters and digits, or a table's terminal states.
        collect: A state's features are an object, which is gone for the episode once it is met.
        tasks: How many to draw. Default: 20.
            Or a table of `task,feature,weight`, or a list or a mapping of weights by feature.
        agent: One or more of gpi, sf and q-learning. Default: all.
        steps: The steps of a task. Default: 20000.
        max_steps: The steps after which an episode is truncated. Default: 200.
        runs: How many times each agent starts afresh. Default: 20.
        alpha: The learning rate of successor features, or of values. Default: 0.5.
        reward_alpha: The learning rate of weights. Default: alpha.
        known_weights: Tell gpi and sf each task's weights, so that they need not learn them.
        gamma: The discount. Default: 0.95.
        epsilon: The chance of a random action. Default: 0.15.

    >>> transfer("t-maze", tasks=[{1: 1}, {2: 1}], steps=500).to_frame().shape
    (120, 6)
    """
    options = {**locals(), "features": _feature_inputs.convert_features(features)}
    if tasks is not None and not isinstance(tasks, numbers.Number):
        options["tasks"] = _feature_inputs.convert_weights(tasks, None, "task")
    source, library = convert_graph_or_environment(world, options)
    return Transfer(_native.transfer(_native.world(source, options), options), library)
