"""Online learning of the SR."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

from srkit import _native
from srkit._learn import convert_init
from srkit._results import Successor

if TYPE_CHECKING:
    from srkit._types import Array, States


class Learner:
    """An SR that learns online, one transition at a time.

    The options are those of `learn`, with one value each. `states` may be omitted if `init` is a
    saved SR. A pickled or copied learner continues identically to the original.

    >>> learner = Learner(["a", "b"], alpha=0.5, gamma=0.5)
    >>> learner.step("a", "b").tolist()
    [0.0, 0.5]
    >>> learner.row("a").tolist()
    [1.0, 0.25]
    """

    def __init__(
        self,
        states: Iterable[Hashable] | None = None,
        *,
        alpha: float | None = None,
        gamma: float | None = None,
        horizon: float | None = None,
        lambda_: float | None = None,
        count: str | None = None,
        trace: str | None = None,
        init: Any = None,
        bidirectional: bool | None = None,
        probability: bool | None = None,
        reward_alpha: float | None = None,
        terminal: States = None,
    ) -> None:
        self._native = _native.Learner({**locals(), **convert_init(init, states)})

    def step(self, from_: Hashable, to: Hashable, reward: float | None = None) -> Array:
        """Update the SR from the transition `from_` → `to`, and from `reward` on arrival if given.

        Returns the TD error for each state. A transition that does not start where the previous one
        ended begins a new episode.
        """
        return self._native.step(from_, to, reward)

    def end_episode(self) -> None:
        """Clear the eligibility traces, so that earlier steps receive no further credit."""
        self._native.end_episode()

    @property
    def states(self) -> list[Any]:
        """The states, in the order of the rows and the columns."""
        return self._native.states()

    @property
    def matrix(self) -> Array:
        """A read-only copy of the current matrix."""
        return self.snapshot().matrix

    def row(self, state: Hashable) -> Array:
        """Return the current row of `state`, without copying the matrix."""
        return self._native.row(state)

    def values(self, reward: Any = None) -> Array:
        """Return the current value of each state, for `reward` or else for the learned rewards."""
        return self.snapshot().values(reward)

    def snapshot(self) -> Successor:
        """Return a copy of the current SR, to plot, save or pickle."""
        return Successor(self._native.snapshot())

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_native": self._native.to_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _native=_native.Learner.from_bytes(state["_native"]))

    def __repr__(self) -> str:
        return f"Online: {self.snapshot()!r}"
