"""The adapter of a Gymnasium environment for training: array observations, indexed actions."""

from __future__ import annotations

import json
import zlib
from importlib import import_module
from typing import Any

import numpy as np

from srkit._environment import derive_seed
from srkit._spaces import decode_label, flatten_mask, list_labels
from srkit._transition_table import get_action_mask

_MAX_IDENTIFIER_LENGTH = 200

# The observation, the reward, `terminated`, `truncated`, and one byte of the mask per action.
_Step = tuple[Any, float, bool, bool, bytes | None]


class TrainingAdapter:
    """Steps an environment for the extension. Gymnasium flattens any space other than a Box."""

    def __init__(self, environment: Any) -> None:
        self._environment, self._observation_space = environment, environment.observation_space
        self._action_space, space = environment.action_space, self._observation_space
        self.actions = list_labels(self._action_space, "actions")
        self.identifier = _create_identifier(environment)
        self._is_array = type(space).__name__ == "Box"
        self.is_bytes = self._is_array and space.dtype == np.uint8
        self.shape = tuple(space.shape) if self._is_array else (_count_flat_elements(space),)

    def reset(self, stream: tuple[int, int] | None) -> _Step:
        observation, info = self._environment.reset(seed=derive_seed(stream))
        return self._convert_step(observation, 0.0, False, False, info)

    def step(self, action_index: int) -> _Step:
        return self._convert_step(*self._environment.step(self.decode_action(action_index)))

    def decode_action(self, index: int) -> Any:
        """Return the element of the action space at `index`."""
        return decode_label(self._action_space, self.actions[index])

    def encode_observation(self, observation: Any) -> Any:
        """Return `observation` as a float32 array of `shape`."""
        if not self._is_array:
            spaces = import_module("gymnasium.spaces")
            observation = spaces.flatten(self._observation_space, observation)
        elif np.shape(observation) != self.shape:
            shape = np.shape(observation)
            raise ValueError(
                f"an observation has shape {shape}, but its space has shape {self.shape}"
            )
        return np.asarray(observation, dtype=np.float32, order="C")

    def read_mask(self, observation: Any, info: Any) -> Any:
        """Return whether each action is allowed, or None if there is no `action_mask`."""
        mask = get_action_mask(observation, info)
        return None if mask is None else flatten_mask(self._action_space, mask)

    def _convert_step(
        self, observation: Any, reward: Any, terminated: Any, truncated: Any, info: Any
    ) -> _Step:
        mask = None if terminated else self.read_mask(observation, info)
        values = self.encode_observation(observation).ravel()
        mask_bytes = None if mask is None else bytes(mask)
        return values, float(reward), bool(terminated), bool(truncated), mask_bytes


def _count_flat_elements(space: Any) -> int:
    if not space.is_np_flattenable:
        raise ValueError(f"a network needs observations of a fixed size, not {space}")
    return int(import_module("gymnasium.spaces").flatdim(space))


def _create_identifier(environment: Any) -> str:
    """Return an identifier for `environment`, to compare with a checkpoint's.

    It holds the registered id and arguments, or else the base class, and the action space. Wrappers
    and subclasses are excluded, since many only log. Resuming compares their transitions.
    """
    base_environment = getattr(environment, "unwrapped", environment)
    if (spec := getattr(base_environment, "spec", None)) is None:
        bases = [base for base in type(base_environment).__mro__ if "step" in vars(base)]
        name = next((base.__name__ for base in bases[::-1] if base.__name__ != "Env"), "Env")
    else:
        arguments = {key: value for key, value in spec.kwargs.items() if key != "render_mode"}
        text = json.dumps(
            dict(sorted(arguments.items())),
            skipkeys=True,
            default=lambda value: type(value).__name__,
        )
        name = f"{spec.id} {text}"
    identifier = f"{name} with actions {environment.action_space}"
    if len(identifier) <= _MAX_IDENTIFIER_LENGTH:
        return identifier
    return f"{identifier[:_MAX_IDENTIFIER_LENGTH]}... (CRC {zlib.crc32(identifier.encode()):08x})"
