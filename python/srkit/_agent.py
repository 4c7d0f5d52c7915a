"""An agent for use in a caller's own interaction loop."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from srkit import _frames, _native
from srkit._environment import TabularAdapter, convert_world
from srkit._spaces import decode_label, encode_value
from srkit._world import World

if TYPE_CHECKING:
    from srkit._types import Array, Names


class Errors(NamedTuple):
    """The prediction errors of one step. An error that the agent does not compute is NaN."""

    reward: float
    state: float


class Agent:
    """An agent of `run`, with the same options, for use in a custom interaction loop.

    `world` supplies only the states and the actions, and the transition model if the agent uses
    look-ahead. For a Gymnasium environment, states and actions are elements of its spaces. A
    pickled or copied agent continues identically to the original.

    >>> agent = Agent("sr-q", "S1", alpha=0.5)
    >>> agent.learn("r1c1", "right", 1, "r1c2", terminated=True)
    Errors(reward=1.0, state=1.0)
    >>> agent.values("r1c1")
    {'up': 0.0, 'right': 0.25, 'down': 0.0, 'left': 0.0}
    """

    def __init__(
        self,
        agent: str,
        world: Any,
        *,
        alpha: float | None = None,
        gamma: float | None = None,
        reward_alpha: float | None = None,
        policy_alpha: float | None = None,
        lambda_: float | None = None,
        epsilon: float | None = None,
        beta: float | None = None,
        reward_rule: str | None = None,
        replay: str | None = None,
        replays: int | None = None,
        known_map: bool | None = None,
        mix: Names | None = None,
        weight: float | None = None,
        seed: int | None = None,
    ) -> None:
        options = locals().copy()
        source, self._library = convert_world(world)
        self._kind = agent
        self._codec = source.codec if isinstance(source, TabularAdapter) else None
        self._native = _native.Agent(agent, source, options)
        self.seed: int = self._native.seed()
        """The random seed, either passed or generated."""
        self.states: list[Any] = self._native.states()
        """The states, in the order of `successor`."""

    def act(self, state: Any, action_mask: Any = None) -> Any:
        """Return the action for `state`.

        After `learn`, this is the action that was already selected for the next state.
        `action_mask` marks the world's actions that are available in `state`, and applies until the
        next mask for that state.
        """
        state = self._encode_state(state)
        if not self._apply_mask(state, action_mask):
            raise ValueError(f"the action_mask allows no action in the state {state!r}")
        action = self._native.act(state)
        return decode_label(self._codec.action_space, action) if self._codec else action

    def learn(
        self,
        state: Any,
        action: Any,
        reward: float,
        next: Any,
        terminated: bool = False,
        truncated: bool = False,
        *,
        next_action: Any = None,
        action_mask: Any = None,
    ) -> Errors:
        """Update the agent from one transition, and return the prediction errors.

        The agent first selects its next action, unless `next_action` is given. A `terminated`
        transition is not bootstrapped. A `truncated` one ends the episode, but still bootstraps
        from `next`. `action_mask` applies to `next`; a mask that allows no action terminates the
        transition.
        """
        state, next = self._encode_state(state), self._encode_state(next)
        terminated = terminated or not self._apply_mask(next, action_mask)
        labels = (state, self._encode_action(action), next, self._encode_action(next_action))
        return Errors(*self._native.learn(labels, reward, bool(terminated), bool(truncated)))

    def see(self, state: Any, reward: float) -> None:
        """Observe `reward` in the terminal `state`, as in an episode that starts there."""
        self._native.see(self._encode_state(state), reward)

    def enter(self, world: Any) -> None:
        """Switch to a modified `world` with the same states. Only look-ahead agents use it."""
        self._native.enter(World(world)._native)

    def values(self, state: Any) -> dict[Any, float]:
        """Return the value of each unmasked action in `state`."""
        return self._native.values(self._encode_state(state))

    @property
    def successor(self) -> Array:
        """The agent's state-to-state SR under its current policy."""
        return self._native.successor().reshape(len(self.states), -1)

    def to_frame(self) -> Any:
        """Return the table `state,action,value,probability`, which `solve` accepts as a policy."""
        return _frames.create_frame(self._native.table(), self._library)

    def _encode_state(self, state: Any) -> Any:
        return encode_value(self._codec.observation_space, state) if self._codec else state

    def _encode_action(self, action: Any) -> Any:
        if self._codec is None or action is None:
            return action
        return encode_value(self._codec.action_space, action)

    def _apply_mask(self, state: Any, mask: Any) -> bool:
        """Record `mask` unless it is None, and return whether `state` has an available action."""
        if mask is None:
            return True
        flags = self._codec.encode_mask(mask) if self._codec else np.asarray(mask, bool).tobytes()
        return self._native.set_action_mask(state, flags)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_native": self._native.to_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _native=_native.Agent.from_bytes(state["_native"]))

    def __repr__(self) -> str:
        return f"<srkit.Agent: {self._kind} in {len(self.states):,} states, with seed {self.seed}>"
