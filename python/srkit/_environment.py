"""The adapter through which the extension steps a Gymnasium environment by indices."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from srkit import _convert, _native
from srkit._spaces import decode_label, encode_value, flatten_mask, list_labels
from srkit._transition_table import TransitionTable, get_action_mask
from srkit._world import World

if TYPE_CHECKING:
    from srkit._types import Tagged


def derive_seed(stream: tuple[int, int] | None) -> int | None:
    return None if stream is None else int(np.random.SeedSequence(stream).generate_state(1)[0])


class Codec:
    """Converts between an environment's values and labels. It pickles without the environment."""

    def __init__(self, environment: Any, actions: Sequence[Any]) -> None:
        self.observation_space = environment.observation_space
        self.action_space = environment.action_space
        indices = {label: i for i, label in enumerate(list_labels(self.action_space, "actions"))}
        # A table `P` may use only some of the space's actions.
        self._action_indices = np.array([indices[action] for action in actions])

    def encode_mask(self, mask: Any) -> bytes:
        """Return one byte per action, which is 1 if `mask` allows that action."""
        return bytes(flatten_mask(self.action_space, mask)[self._action_indices])


class TabularAdapter:
    """Steps an environment for a tabular agent. Each step also returns the action mask, if any."""

    def __init__(self, environment: Any) -> None:
        self._environment = environment
        self.states, self.actions = _list_states_and_actions(environment)
        self.model: _native.World | None = None
        # Only look-ahead agents need a model, and they report its absence.
        with contextlib.suppress(ValueError):
            self.model = TransitionTable(environment, self.states, self.actions).build_world()
            self.states, self.actions = self.model.states(), self.model.actions()
        self.codec = Codec(environment, self.actions)
        self._state_indices = {state: index for index, state in enumerate(self.states)}

    def reset(self, stream: tuple[int, int] | None) -> tuple[int, float, bool, bool, bytes | None]:
        observation, info = self._environment.reset(seed=derive_seed(stream))
        return self._get_index(observation), 0.0, False, False, self._get_mask(observation, info)

    def step(self, action: int) -> tuple[int, float, bool, bool, bytes | None]:
        value = decode_label(self.codec.action_space, self.actions[action])
        observation, reward, terminated, truncated, info = self._environment.step(value)
        state, mask = self._get_index(observation), self._get_mask(observation, info)
        return state, float(reward), bool(terminated), bool(truncated), mask

    def _get_index(self, observation: Any) -> int:
        index = self._state_indices.get(encode_value(self.codec.observation_space, observation))
        if index is None:
            raise ValueError(f"the observation {observation!r} is not in the environment's space")
        return index

    def _get_mask(self, observation: Any, info: Any) -> bytes | None:
        mask = get_action_mask(observation, info)
        return None if mask is None else self.codec.encode_mask(mask)


def _list_states_and_actions(environment: Any) -> tuple[Sequence[Any], Sequence[Any]]:
    states = list_labels(environment.observation_space, "observations")
    return states, list_labels(environment.action_space, "actions")


def is_environment(value: object) -> bool:
    """Return whether `value` is a Gymnasium environment."""
    return hasattr(value, "observation_space") and hasattr(value, "step")


def convert_graph_or_environment(source: Any, options: dict[str, Any]) -> tuple[Tagged, str | None]:
    """Convert a graph, a world or an environment's exact model, and return it with its library."""
    if not is_environment(source):
        return _convert.convert_graph(source, options)
    table = TransitionTable(source, *_list_states_and_actions(source))
    # An environment that only holds a table cannot be stepped, and has no masks to discover.
    with contextlib.suppress(NotImplementedError):
        table.discover_masks()
    return ("world", table.build_world()), None


def convert_world(
    source: Any, **world_options: Any
) -> tuple[_native.World | TabularAdapter, str | None]:
    """Convert `source` to a world or an adapter, and return it with its data frame library."""
    if not is_environment(source):
        world = World(source, **world_options)
        return world._native, world._library
    if provided_names := [name for name, value in world_options.items() if value is not None]:
        raise ValueError(f"`{provided_names[0]}` applies only to srkit's own worlds")
    return TabularAdapter(source), None
