"""srkit's worlds as Gymnasium environments. Only this module imports Gymnasium on loading."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Protocol

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from srkit import _native


class _TabularWorld(Protocol):
    """The part of `World` that an environment uses."""

    _native: _native.World

    @property
    def states(self) -> list[Any]: ...

    @property
    def actions(self) -> list[Any]: ...


class Environment(gymnasium.Env[int, int]):
    """An environment whose observations and actions index `world.states` and `world.actions`."""

    def __init__(self, world: _TabularWorld) -> None:
        self.world = world
        spaces: Any = map(gymnasium.spaces.Discrete, (len(world.states), len(world.actions)))
        self.observation_space, self.action_space = spaces
        self._simulation = world._native.create_simulation()
        self._is_seeded = False

    @cached_property
    def P(self) -> dict[int, dict[int, list[tuple[float, int, float, bool]]]]:
        """The transition model, in the format of Gymnasium's tabular environments."""
        native_world, actions, model = self.world._native, range(len(self.world.actions)), {}
        for state in range(len(self.world.states)):
            is_terminal = native_world.is_terminal(state)
            action_transitions = {} if is_terminal else dict(native_world.list_transitions(state))
            self_transition = (1.0, state, 0.0, is_terminal)
            model[state] = {
                action: action_transitions.get(action, [self_transition]) for action in actions
            }
        return model

    @cached_property
    def initial_state_distrib(self) -> Any:
        """The probability that an episode starts in each state."""
        starts = self.world._native.start_states()
        return np.bincount(starts, minlength=len(self.world.states)) / len(starts)

    def action_mask(self, state: int) -> Any:
        """Return 1 for each action that is available in `state`, and 0 for the others."""
        mask = np.zeros(len(self.world.actions), np.int8)
        mask[[action for action, _ in self.world._native.list_transitions(state)]] = 1
        return mask

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None or not self._is_seeded:
            self._simulation.set_seed(int(self.np_random.integers(2**63)))
            self._is_seeded = True
        state = self._simulation.reset()[0]
        return state, {"action_mask": self.action_mask(state)}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if not 0 <= action < len(self.world.actions):
            raise ValueError(f"the action {action!r} is not in {self.action_space}")
        state, reward, terminated = self._simulation.step(action)
        return state, reward, terminated, False, {"action_mask": self.action_mask(state)}


def create_environment(world: _TabularWorld, max_steps: int | None) -> Any:
    """Return `world` as an environment, with the default wrappers of `gymnasium.make`."""
    entry_point = f"{__name__}:Environment"
    spec = EnvSpec("srkit/World", entry_point, max_episode_steps=max_steps, kwargs={"world": world})
    return gymnasium.make(spec)
