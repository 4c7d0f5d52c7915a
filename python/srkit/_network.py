"""Trained networks and their predictions."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from srkit import _alignment, _convert, _feature_inputs, _native
from srkit._options import collect_options
from srkit._report import Report
from srkit._training_environment import TrainingAdapter
from srkit._world import World

if TYPE_CHECKING:
    from srkit._types import Path

_Float32Array = NDArray[np.float32]


def to_observation_array(value: Any) -> NDArray[Any]:
    """Return `value` as a contiguous array of uint8 if it has that dtype, or else of float32."""
    is_bytes = np.asarray(value).dtype == np.uint8
    if is_bytes or getattr(value, "dtype", None) == np.float32:
        return np.ascontiguousarray(value)
    return _convert.to_float_array(value, "observations").astype(np.float32)


class Network(Report[_native.Network]):
    """A trained encoder and its heads. Its table and figure show the training metrics.

    `phi`, `psi` and `q` take one observation, or a batch along the first axis. A network is
    immutable: `with_weights`, `refit` and `for_task` return a new one.
    """

    @property
    def seed(self) -> int:
        """The random seed, either passed or generated."""
        return self._native.get_seed()

    @property
    def score(self) -> float | None:
        """The final fraction of states with an optimal action, or of household episodes solved."""
        return self._native.score()

    @property
    def actions(self) -> list[Any]:
        """The actions, in the order of `q` and `psi`."""
        return self._native.actions()

    @property
    def tasks(self) -> list[Any]:
        """The tasks that the network has learned."""
        return self._native.tasks()

    @property
    def weights(self) -> _Float32Array:
        """The reward weights w, with `q == psi @ weights`."""
        return np.array(self._native.weights(), dtype=np.float32)

    def phi(self, observations: Any) -> _Float32Array:
        """Return the features φ, which `features` accepts. Under vsp they are per action."""
        return self._compute_output("phi", observations)

    def psi(self, observations: Any) -> _Float32Array:
        """Return the successor features ψ of each action."""
        return self._compute_output("psi", observations)

    def q(self, observations: Any) -> _Float32Array:
        """Return the value of each action. The value of a masked action is untrained."""
        return self._compute_output("q", observations)

    def create_policy(self, environment: Any) -> Callable[..., Any]:
        """Return the greedy policy for a Gymnasium `environment`.

        The policy is a function of `observation, info`. It returns an element of the action space
        that the `action_mask` allows.
        """
        adapter = TrainingAdapter(environment)
        if len(adapter.actions) != len(self.actions):
            raise ValueError(
                f"the network has {len(self.actions)} actions, "
                f"and the environment has {len(adapter.actions)}"
            )

        def select_action(observation: Any, info: Any = None) -> Any:
            values = self.q(adapter.encode_observation(observation)[None])[0]
            mask = adapter.read_mask(observation, info)
            allowed_actions = np.arange(len(values)) if mask is None else np.flatnonzero(mask)
            if not len(allowed_actions):
                raise ValueError("the `action_mask` allows no action")
            return adapter.decode_action(allowed_actions[values[allowed_actions].argmax()])

        return select_action

    def observe(self, world: Any) -> tuple[list[Any], NDArray[Any]]:
        """Return the states of `world`, a maze or a task, and the observation of each."""
        states, observations = self._native.observe_states(World(world)._native)
        return states, observations

    def with_weights(self, weights: Any) -> Network:
        """Return a network with the same ψ and the reward weights `weights`.

        A Series is aligned by its index, in which features are numbered from 0.
        """
        if _alignment.is_series(weights):
            weights = _alignment.reorder_rows(weights, range(len(self.weights)))
        return Network(
            self._native.with_weights(np.ravel(_convert.to_float_array(weights, "weights")))
        )

    def refit(self, seen: Any, rewards: Any) -> Network:
        """Return a network with only w refitted, to the `rewards` for arriving at `seen`.

        `seen` holds one observation per reward.
        """
        seen, rewards = _alignment.align_rows([seen, rewards])
        reward_vector = np.ravel(_convert.to_float_array(rewards, "rewards"))
        return Network(self._native.refit_weights(self._to_batch(seen)[0], reward_vector))

    def for_task(self, task: Hashable) -> Network:
        """Return the network for `task`, which is one of `tasks`."""
        return Network(self._native.with_task(task))

    def save(self, path: Path, *, kind: str | None = None) -> None:
        """Write a directory that `load` reads or, if `kind` is given, only that table."""
        if kind is None:
            self._native.save_directory(path)
        else:
            super().save(path, kind=kind)

    def _to_batch(self, value: Any) -> tuple[NDArray[Any], bool]:
        observations = to_observation_array(value)
        is_unbatched = list(observations.shape) == self._native.observation_shape()
        return observations[None] if is_unbatched else observations, is_unbatched

    def _compute_output(self, output_name: str, value: Any) -> _Float32Array:
        batch, is_unbatched = self._to_batch(value)
        shape, values = self._native.compute_output(output_name, batch)
        return np.reshape(values, shape[is_unbatched:])


def resolve_network(value: Any) -> Network:
    """Return `value` if it is a Network, or load the network at that path."""
    if isinstance(value, str | os.PathLike):
        return Network(_native.load_network(value))
    if not isinstance(value, Network):
        raise ValueError(f"expected a network or its directory, not a {type(value).__name__}")
    return value


class Prediction(Report[_native.Report]):
    """The outputs of a network, as the kinds q, phi, psi and weights."""

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a Prediction cannot be pickled; pickle its network or its frames instead")


# Options generated by scripts/generate: predict
def predict(
    network: Any,
    source: Any,
    *,
    task: Hashable = None,
    weights: Any = None,
    reward: Any = None,
    threads: int | None = None,
) -> Prediction:
    """Evaluate a network, and return its outputs as tables and figures.

    Args:
        network: A Network, or its directory.
        source: A world, for each of its states, or an array or a file of observations.
        task: One of the network's tasks. Default: the latest.
        weights: Reward weights that replace the network's: a table of feature and weight. Features
            are numbered from 0. Also accepts a vector, or a mapping from features.
        reward: Instead of `weights`, the rewards to refit them to: a table of state and reward.
            Observations are numbered from 1. `Successor.values` lists the other accepted forms.
        threads: The number of threads. Default: all.
    """
    options = collect_options(locals(), "network", "source")
    options["weights"] = _feature_inputs.convert_weights(weights, None)
    options["reward"] = _convert.convert_rewards(reward)
    resolved_network = resolve_network(network)
    is_observation_array = isinstance(source, np.ndarray | list)
    inputs = (
        resolved_network._to_batch(source)[0]
        if is_observation_array
        else _convert.convert_graph(source)[0]
    )
    return Prediction(resolved_network._native.predict(inputs, options))
