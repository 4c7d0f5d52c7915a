"""Repeated runs of agents in a world."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from srkit import _convert, _frames, _native
from srkit._environment import convert_world
from srkit._figure import Figure

if TYPE_CHECKING:
    from srkit._types import Names, Path, States


class Runs:
    """The episodes of every run, and the agents' learned state after each phase."""

    def __init__(self, native: _native.Runs, library: str | None = None) -> None:
        self._native = native
        self._library = library
        self.seed: int = native.seed()
        """The random seed, either passed or generated."""
        self.summary: str = native.summary()
        """A one-line summary of the input and the runs."""

    @cached_property
    def episodes(self) -> Any:
        """The table `agent,run,phase,episode,steps,reward,end,terminated`."""
        return self.to_frame("episodes")

    @cached_property
    def values(self) -> Any:
        """The table `agent,run,phase,state,action,value,probability`, at the end of each phase."""
        return self.to_frame("values")

    @cached_property
    def successor(self) -> Any:
        """The table `agent,phase,from,to,successor_value` for `rows`, averaged over runs."""
        return self.to_frame("successor")

    @cached_property
    def steps(self) -> Any:
        """Each step with its prediction errors and available options. This requires `log`."""
        return self.to_frame("steps")

    def to_frame(self, kind: str = "episodes") -> Any:
        """Return the table of `kind`: episodes, values, successor or steps."""
        return _frames.create_frame(self._native.table(kind), self._library)

    def plot(self, path: Path | None = None, *, kind: str = "curves") -> Figure:
        """Plot curves, values or successor, and save the figure to `path` if given."""
        figure = Figure(self._native.figure(kind))
        if path is not None:
            figure.save(path)
        return figure

    def save(self, path: Path) -> None:
        """Write every table and figure to a directory, or one table to a file.

        That table holds the steps if they were logged, or else the episodes.
        """
        self._native.save(path)

    def __repr__(self) -> str:
        return str(self._native)

    def __reduce__(self) -> tuple[Any, ...]:
        return Runs, (self._native, self._library)


def run(
    world: Any,
    *,
    agent: Names | None = None,
    episodes: int | None = None,
    steps: int | None = None,
    max_steps: int | None = None,
    runs: int | None = None,
    phases: Path | Iterable[Mapping[str, Any]] | None = None,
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
    slip: float | None = None,
    step_reward: float | None = None,
    start: States = None,
    terminal: States = None,
    encoding: str | None = None,
    na_values: Any = None,
    sheet: str | None = None,
    log: bool | None = None,
    rows: States = None,
    seed: int | None = None,
    threads: int | None = None,
) -> Runs:
    """Run agents in a world. The options from `slip` to `sheet` are those of `World`.

    Args:
        world: A `World` or anything that makes one, or a Gymnasium environment with discrete
            observations and actions. An environment's runs go one after another, and obey its
            `action_mask`.
        agent: One or more of td, q-learning, sarsa, dyna-q, model-based, sr-td, sr-sarsa, sr-q,
            sr-actor-critic, sr-mb, sr-dyna and hybrid. If not given, sr-q.
        episodes: The episodes of a phase, unless `steps` is given. Default: 200.
        steps: The most steps of a phase.
        max_steps: The steps after which an episode is truncated. Default: 1000.
        runs: How many times each agent starts afresh. Default: 20.
        phases: A TOML file, or a dict for each phase, which can change rewards, walls or starts.
        alpha: The learning rate of values, the SR or the model. Default: 0.1.
        gamma: The discount. Default: 0.9.
        reward_alpha: The learning rate of rewards. Default: alpha.
        policy_alpha: The learning rate of an actor or a cached policy. Default: 0.1.
        lambda_: The decay of a model-free agent's traces. Default: 0.
        epsilon: The chance of a random action. Default: 0.1.
        beta: Instead of epsilon, choose by a softmax with this inverse temperature.
        reward_rule: How an SR's weights are learned: delta or td. Default: delta.
        replay: Replay recent, uniform or prioritised memories. Default: recent.
        replays: The replays after each step. Default: 10.
        known_map: A model-based agent knows from the first where each action can lead.
        mix: The two agents in a hybrid. Default: sr-q,model-based.
        weight: The first one's share. Default: 0.5.
        log: Keep every step with its prediction errors, as `Runs.steps`.
        rows: The states whose rows of the SR are kept. Default: the first start.
        seed: The seed. If not given, one is drawn and kept as `Runs.seed`.
        threads: The number of threads. Default: all.

    >>> run("S.1", episodes=300, runs=1, seed=1).values.value.max().round(6).item()
    1.0
    """
    options = locals().copy()
    world_option_names = (
        "slip",
        "step_reward",
        "start",
        "terminal",
        "encoding",
        "na_values",
        "sheet",
    )
    source, library = convert_world(world, **{name: options[name] for name in world_option_names})
    if phases is not None and not isinstance(phases, str | os.PathLike):
        options["phases"] = list(
            map(_convert_phase, [phases] if isinstance(phases, Mapping) else phases)
        )
    native = _native.run(source, options)
    for warning in native.warnings():
        warnings.warn(warning, stacklevel=2)
    return Runs(native, library)


def _convert_phase(fields: Any) -> Any:
    if not isinstance(fields, Mapping) or fields.get("world") is None:
        return fields
    return {**fields, "world": _convert.convert_graph(fields["world"])[0]}
