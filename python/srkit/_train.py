"""Deep successor learning."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from srkit import _alignment, _convert, _native
from srkit._environment import is_environment
from srkit._network import Network, resolve_network, to_observation_array
from srkit._training_environment import TrainingAdapter

if TYPE_CHECKING:
    from srkit._types import Path, States, Tagged

_TRANSITION_FIELDS = ("observations", "next_observations", "actions", "rewards", "terminated")


def train(
    method: str,
    source: Any,
    folder: Path | None = None,
    *,
    features: int | None = None,
    hidden: int | None = None,
    gamma: float | None = None,
    policy: str | None = None,
    explore: int | None = None,
    steps: int | None = None,
    max_steps: int | None = None,
    epsilon: float | None = None,
    pretraining: int | None = None,
    updates: int | None = None,
    rounds: int | None = None,
    batch: int | None = None,
    alpha: float | None = None,
    init: Any = None,
    weights_only: bool | None = None,
    view: str | None = None,
    pixels: int | None = None,
    slip: float | None = None,
    step_reward: float | None = None,
    start: States = None,
    terminal: States = None,
    encoding: str | None = None,
    na_values: Any = None,
    sheet: str | None = None,
    device: str | None = None,
    seed: int | None = None,
    threads: int | None = None,
) -> Network:
    """Train a network on observations. The options from `slip` to `sheet` are those of `World`.

    Args:
        method: "dsr", "dqn", or "vsp", which first imitates.
        source: Anything that `World` takes, "household:TASKS", a Gymnasium environment with
            discrete actions, or recorded transitions: an npz, or a mapping with the arrays
            observations, actions, rewards, next_observations and terminated.
        folder: Where to keep a checkpoint, go on from one, and save the network.
        features: The length of φ. Default: 64.
        hidden: The units of the hidden layer. Default: 256.
        gamma: The discount. Default: 0.95.
        policy: Whose future is learned: "greedy" or "uniform". Default: greedy.
        explore: The first steps, at random or after the teacher. Default: 5000.
        steps: The steps that the agent then chooses. Default: 10000.
        max_steps: The steps after which an episode is truncated. Default: 500.
        epsilon: The chance of a random action. Default: 0.2.
        pretraining: The updates that begin a round: of the encoder, or by imitation. Default: 500.
        updates: The updates that are spread over the agent's steps. Default: 4000, or
            200/(1 − gamma) if that is more.
        rounds: How many times the two kinds of update alternate. Default: 1.
        batch: The transitions in an update. Default: 64.
        alpha: Adam's rate. Default: 0.001.
        init: A Network, or its folder, to start from.
        weights_only: Learn only that network's reward weights.
        view: From where a maze is seen: "top" or "first-person". Default: top.
        pixels: The side of a maze's picture. Default: 32.
        device: "cpu", or "gpu" if srkit was built for one. Default: cpu.
        seed: The seed. If not given, a checkpoint's, or one is drawn and kept as `Network.seed`.

    Raises:
        ValueError: An input is invalid, training diverged, or the features collapsed.
    """
    options = {**locals(), "init": None if init is None else resolve_network(init)._native}
    return Network(_native.train(method, _convert_source(source), folder, options))


def _convert_source(value: Any) -> Tagged:
    if hasattr(value, "num_envs"):
        raise ValueError("train needs a single environment, not a vectorised one")
    if is_environment(value):
        return "environment", TrainingAdapter(value)
    if not (isinstance(value, Mapping) and "state" not in value):
        return _convert.convert_graph(value)[0]
    arrays = {"terminated" if name == "terminals" else name: value[name] for name in value}
    if missing := [name for name in _TRANSITION_FIELDS if name not in arrays]:
        raise ValueError(f"recorded transitions need {', '.join(missing)}")
    arrays = dict(
        zip(
            _TRANSITION_FIELDS,
            _alignment.align_rows(map(arrays.get, _TRANSITION_FIELDS)),
            strict=True,
        )
    )
    arrays["next_observations"] = _alignment.align_columns(*map(arrays.get, _TRANSITION_FIELDS[:2]))
    columns = (
        np.ravel(_convert.to_float_array(arrays[name], name)).tolist()
        for name in _TRANSITION_FIELDS[2:]
    )
    return "recorded", (
        *(to_observation_array(arrays[name]) for name in _TRANSITION_FIELDS[:2]),
        *columns,
    )
