"""Mazes and tasks."""

from __future__ import annotations

import copy
import secrets
from collections.abc import Hashable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from srkit import _convert, _frames, _native

if TYPE_CHECKING:
    from srkit._types import States


class World:
    """A maze or a task, which can be stepped manually, solved, or passed to `run`.

    Args:
        source: A built-in name such as "four-rooms", a path, a maze drawn in text, or a frame or
            mapping with the columns state, action, next, reward, and perhaps probability and
            terminated.
        slip: In a maze, the chance that a move goes one of the three other ways.
        step_reward: In a maze, what each step pays.
        start: Where episodes begin. If not given, a maze's S, or the state of a table's first row.
        terminal: The states that end an episode. If not given, a maze's digits. A table's states
            without actions always do.
        encoding, na_values, sheet: How a file is read, as in `learn`.

    >>> world = World("S.1")
    >>> world.reset(), world.step("right"), world.step("right")
    ('r1c1', ('r1c2', 0.0, False), ('r1c3', 1.0, True))
    """

    def __init__(
        self,
        source: Any,
        *,
        slip: float | None = None,
        step_reward: float | None = None,
        start: States = None,
        terminal: States = None,
        encoding: str | None = None,
        na_values: Any = None,
        sheet: str | None = None,
    ) -> None:
        options = locals().copy()
        tagged, self._library = _convert.convert_graph(source)
        self._native = _native.world(tagged, options)
        self._simulation: _native.Simulation | None = None

    @cached_property
    def states(self) -> list[Any]:
        """The states. A maze's are named by row and column, as in "r2c5"."""
        return self._native.states()

    @cached_property
    def actions(self) -> list[Any]:
        """The actions of all states."""
        return self._native.actions()

    def reset(self, seed: int | None = None) -> Any:
        """Begin an episode, and return its first state. A `seed` reseeds the simulation."""
        if self._simulation is None or seed is not None:
            self._simulation = self._native.simulation()
            self._simulation.seed(secrets.randbits(64) if seed is None else seed)
        return self.states[self._simulation.reset()[0]]

    def step(self, action: Hashable) -> tuple[Any, float, bool]:
        """Take `action`, and return the next state, the reward and whether the episode terminated.

        An action that is unavailable in the current state leaves the state unchanged.
        """
        if self._simulation is None:
            raise ValueError("call reset() before step()")
        if action not in self.actions:
            raise ValueError(f"there is no action {action!r}; the actions are {self.actions}")
        state, reward, terminated = self._simulation.step(self.actions.index(action))
        return self.states[state], reward, terminated

    def to_frame(self) -> Any:
        """Return the exact model as the table `state,action,next,probability,reward`."""
        return _frames.create_frame(self._native.table(), self._library)

    def to_gymnasium(self, max_steps: int | None = None) -> Any:
        """Return a Gymnasium environment whose spaces index `states` and `actions`.

        It truncates an episode after `max_steps`, and returns an `action_mask` in its `info`.
        """
        try:
            from srkit._gymnasium import create_environment
        except ImportError as error:
            raise ImportError(
                'to_gymnasium() needs Gymnasium: pip install "srkit[gymnasium]"'
            ) from error
        return create_environment(self, max_steps)

    def __repr__(self) -> str:
        return self._native.summary()

    def __getstate__(self) -> dict[str, Any]:
        """Copy the simulation, so that even a shallow copy continues its episode independently."""
        return {**vars(self), "_simulation": copy.copy(self._simulation)}

    def _to_tagged_input(self) -> tuple[tuple[str, _native.World], str | None]:
        return ("world", self._native), self._library
