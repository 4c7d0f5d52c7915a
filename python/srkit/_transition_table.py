"""The exact model of a tabular Gymnasium environment, from its attribute `P`."""

from __future__ import annotations

import copy
import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from srkit import _native
from srkit._spaces import decode_label, encode_value, flatten_mask
from srkit._world import World

_PASSIVE_WRAPPERS = ("TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics")
_START_SAMPLE_COUNT = 100
_MAX_SEARCH_STEPS_PER_STATE = 2000
_MAX_STEPS_WITHOUT_MASK = 100
"""An environment that returns no mask within this many steps is assumed to have none."""


class Transition(NamedTuple):
    """One entry of `P[state][action]`."""

    probability: float
    next: Hashable
    reward: float
    terminated: bool


def get_action_mask(observation: Any, info: Any) -> Any:
    """Return the `action_mask` from `info`, or else from `observation`, or else None."""
    for source in (info, observation):
        if isinstance(source, dict) and source.get("action_mask") is not None:
            return source["action_mask"]
    return None


class TransitionTable:
    """`P[state][action]`, without the actions that the method `action_mask(state)` forbids.

    Raises:
        ValueError: The environment has no such table over its spaces.
    """

    def __init__(self, environment: Any, states: Sequence[Any], actions: Sequence[Any]) -> None:
        self._environment = getattr(environment, "unwrapped", environment)
        self._actions = actions
        while type(environment).__name__ in _PASSIVE_WRAPPERS:
            environment = environment.env
        if environment is not self._environment or not hasattr(environment, "P"):
            raise ValueError(
                "the environment has no table `P`, or a wrapper that may depart from it"
            )
        self._rows: dict[Hashable, dict[Hashable, list[Transition]]] = {s: {} for s in states}
        try:
            self._read_rows()
        except (TypeError, ValueError) as error:
            expected_format = (
                "P[state][action] = [(probability, next state, reward, terminated), ...]"
            )
            raise ValueError(
                f"the environment's `P` is not a table {expected_format}: {error}"
            ) from error
        self._has_mask_method = self._apply_mask_method()
        distribution = np.ravel(getattr(environment, "initial_state_distrib", []))
        self._has_all_starts = len(distribution) == len(states) and distribution.any()
        if self._has_all_starts:
            self._starts = [states[index] for index in np.flatnonzero(distribution).tolist()]
        else:
            self._starts = self._sample_starts()

    def _read_rows(self) -> None:
        actions = set(self._actions)
        for state, row in _list_items(self._environment.P):
            for action, transitions in _list_items(row):
                action_label = encode_value(self._environment.action_space, action)
                if action_label not in actions:
                    raise ValueError(f"the action {action!r} is not in the action space")
                nonzero_transitions = [
                    Transition(
                        float(probability),
                        self._encode_observation(next_state),
                        float(reward),
                        bool(terminated),
                    )
                    for probability, next_state, reward, terminated in transitions
                    if probability != 0
                ]
                if nonzero_transitions:
                    self._rows[self._encode_observation(state)][action_label] = nonzero_transitions
        if not any(self._rows.values()):
            raise ValueError("it has no transitions")

    def _encode_observation(self, observation: Any) -> Hashable:
        state = encode_value(self._environment.observation_space, observation)
        if state not in self._rows:
            raise ValueError(f"the observation {observation!r} is not in the environment's space")
        return state

    def _apply_mask_method(self) -> bool:
        """Apply `action_mask(state)`, as Taxi has it, and return whether there is such a method."""
        method = getattr(self._environment, "action_mask", None)
        space = self._environment.observation_space
        if not callable(method):
            return False
        try:
            masks = [method(decode_label(space, state)) for state in self._rows]
        except TypeError:
            # The method takes no state, and describes only the current one.
            return False
        for state, mask in zip(self._rows, masks, strict=True):
            self._apply_mask(state, mask)
        return True

    def _apply_mask(self, state: Hashable, mask: Any) -> None:
        if mask is not None:
            is_allowed = flatten_mask(self._environment.action_space, mask)
            for index in np.flatnonzero(~is_allowed).tolist():
                self._rows[state].pop(self._actions[index], None)

    def _copy_environment(self) -> Any:
        """Return a copy to reset and step, so that the caller's episode is not modified."""
        table = self._environment.P
        try:
            environment = copy.deepcopy(self._environment, {id(table): table})
        except TypeError:
            # An attribute such as an open window cannot be copied.
            environment = copy.copy(self._environment)
        environment.render_mode = None
        return environment

    def _sample_starts(self) -> list[Any]:
        environment = self._copy_environment()
        observations = (environment.reset(seed=seed)[0] for seed in range(_START_SAMPLE_COUNT))
        return list(dict.fromkeys(map(self._encode_observation, observations)))

    def discover_masks(self) -> None:
        """Apply the `action_mask` of every reachable state, by visiting each in a copy.

        Raises:
            ValueError: A state's mask varies, or a state with an unknown mask was not reached.
        """
        if self._has_mask_method:
            return
        masks: dict[Hashable, bytes] = {}
        visited_states: set[Hashable] = set()
        unvisited_states: set[Hashable] = set(self._starts)
        max_steps = _MAX_SEARCH_STEPS_PER_STATE * len(self._rows)
        for step_count, (state, mask) in enumerate(itertools.islice(self._explore(), max_steps)):
            if mask is not None:
                mask_bytes = flatten_mask(self._environment.action_space, mask).tobytes()
                if masks.setdefault(state, mask_bytes) != mask_bytes:
                    raise ValueError(
                        f"the action_mask of the state {state!r} varies between visits, "
                        "so `P` does not determine the available actions"
                    )
                self._apply_mask(state, mask)
            if state not in visited_states:
                visited_states.add(state)
                unvisited_states.discard(state)
                unvisited_states |= self._list_successors(state) - visited_states
            if not unvisited_states or (not masks and step_count >= _MAX_STEPS_WITHOUT_MASK):
                return
        raise ValueError(
            f"no episode reached the state {unvisited_states.pop()!r}, "
            "so its action_mask is unknown; give the environment a method action_mask(state)"
        )

    def _explore(self) -> Iterator[tuple[Hashable, Any]]:
        """Yield the state and mask of each step of a search for unvisited states.

        The search is learning real-time A*, with a reset as an additional action.
        """
        environment = self._copy_environment()
        observation, info = environment.reset(seed=0)
        # Lower bounds on the steps to an unvisited state, from each state and from a reset.
        distances: defaultdict[Hashable, float] = defaultdict(float)
        reset_distance, is_reset = 0.0, True
        while True:
            state = self._encode_observation(observation)
            yield state, get_action_mask(observation, info)
            if is_reset:
                reset_distance = 1 + distances[state]
            best_action, best_distance = None, reset_distance
            for action, transitions in self._rows[state].items():
                distance = sum(
                    probability * (reset_distance if terminated else distances[next_state])
                    for probability, next_state, _, terminated in transitions
                )
                if distance < best_distance:
                    best_action, best_distance = action, distance
            distances[state] = 1 + best_distance
            is_reset = best_action is None
            if not is_reset:
                action = decode_label(environment.action_space, best_action)
                observation, _, terminated, truncated, info = environment.step(action)
                is_reset = terminated or truncated
            if is_reset:
                observation, info = environment.reset()

    def _list_successors(self, state: Hashable) -> set[Hashable]:
        """Return the states in which an episode can continue after a step from `state`."""
        rows = self._rows[state].values()
        return {step.next for transitions in rows for step in transitions if not step.terminated}

    def _find_terminal_states(self) -> set[Hashable]:
        """Return the states that have no actions, or in which every arriving episode terminates."""
        nonterminal_states = set(self._starts)
        if not self._has_all_starts:
            # Any state that has a reward or a successor may be a start that was not sampled.
            for state, row in self._rows.items():
                steps = [step for transitions in row.values() for step in transitions]
                if not all(step.terminated and step.reward == 0 for step in steps):
                    nonterminal_states.add(state)
        pending_states = list(nonterminal_states)
        while pending_states:
            successors = self._list_successors(pending_states.pop()) - nonterminal_states
            nonterminal_states |= successors
            pending_states.extend(successors)
        rows = (transitions for row in self._rows.values() for transitions in row.values())
        termination_targets = {
            step.next for transitions in rows for step in transitions if step.terminated
        }
        return (termination_targets - nonterminal_states) | {
            state for state, row in self._rows.items() if not row
        }

    def build_world(self) -> _native.World:
        """Return the table as a world over all the states of the observation space."""
        terminal_states = self._find_terminal_states()
        used_actions = {action for row in self._rows.values() for action in row}
        rows = []
        for state, row in self._rows.items():
            # A state without actions gets placeholders, so that the world includes it.
            placeholders = {a: [Transition(1.0, state, 0.0, True)] for a in used_actions if not row}
            for action, transitions in (row or placeholders).items():
                rows += [(state, action, *transition) for transition in transitions]
        columns = dict(
            zip(("state", "action", *Transition._fields), zip(*rows, strict=True), strict=True)
        )
        return World(columns, terminal=list(terminal_states), start=self._starts)._native


def _list_items(container: Any) -> Iterable[tuple[Any, Any]]:
    return container.items() if isinstance(container, Mapping) else enumerate(container)
