"""Reference implementations of the terms and families, and data simulated from them."""

import itertools
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special, stats

STATE_COUNT = 6
RING = (
    np.roll(np.eye(STATE_COUNT), 1, 1) * 3
    + np.roll(np.eye(STATE_COUNT), -1, 1)
    + np.eye(STATE_COUNT) / 2
)
"""The weights of an asymmetric graph."""
OPTIONS = ["left", "middle", "right"]


def simulate_walk(rng, step_count):
    probabilities, states = RING / RING.sum(1, keepdims=True), [0]
    for draw in rng.random(step_count - 1):
        states.append(int(np.searchsorted(probabilities[states[-1]].cumsum(), draw)))
    return np.array(states)


EXPERIENCE = simulate_walk(np.random.default_rng(0), 60)


def simulate_design(rng, row_count):
    """Return one subject's trials without responses. The third option is sometimes unavailable."""
    choice_sets = rng.permuted(
        np.tile(np.arange(STATE_COUNT, dtype=float), (row_count, 1)), axis=1
    )[:, :3]
    choice_sets[rng.random(row_count) < 0.3, 2] = np.nan
    columns = {
        "node": simulate_walk(rng, row_count),
        "goal": rng.integers(STATE_COUNT, size=row_count),
        "block": np.arange(row_count) // 70,
        "x": rng.normal(size=row_count),
        "kind": rng.choice(["a", "b"], row_count),
    }
    return pd.DataFrame(columns | dict(zip(OPTIONS, choice_sets.T, strict=True)))


@dataclass
class Successor:
    alpha: float = 0
    gamma: float = 0
    lambda_: float = 0
    count: str = "next"
    init: str = "uniform"
    trace: str = "dutch"
    bidirectional: bool = False
    read: str = "probability"
    symmetric: bool = False
    z: np.ndarray = field(default_factory=lambda: np.zeros(STATE_COUNT))

    def __post_init__(self):
        uniform_visits = np.full((STATE_COUNT, STATE_COUNT), 1 / STATE_COUNT / (1 - self.gamma))
        uniform_sr = (
            uniform_visits
            if self.count == "next"
            else np.eye(STATE_COUNT) + self.gamma * uniform_visits
        )
        self.m = {
            "uniform": uniform_sr,
            "identity": np.eye(STATE_COUNT),
            "zero": 0 * uniform_visits,
        }[self.init]

    def solve_on_ring(self):
        p = RING / RING.sum(1, keepdims=True)
        self.m = np.linalg.inv(np.eye(STATE_COUNT) - self.gamma * p)
        self.m = p @ self.m if self.count == "next" else self.m
        return self

    def learn_experience(self):
        for a, b in itertools.pairwise(EXPERIENCE):
            self.learn(a, b)
        return self

    def compute_td_error(self, a, b):
        visited_state = b if self.count == "next" else a
        return np.eye(STATE_COUNT)[visited_state] + self.gamma * self.m[b] - self.m[a]

    def learn(self, a, b):
        error, reverse_error = self.compute_td_error(a, b), self.compute_td_error(b, a)
        trace_retention = {"dutch": 1 - self.alpha, "accumulating": 1, "replacing": 0}[self.trace]
        self.z[a] = trace_retention * self.z[a] + 1
        self.m = self.m + self.alpha * np.outer(self.z, error)
        self.z *= self.gamma * self.lambda_
        if self.bidirectional and a != b:
            self.m[b] += self.alpha * reverse_error

    def reset_episode(self):
        self.z[:] = 0

    def compute_value(self, a, b):
        p = (1 - self.gamma) * ((self.m + self.m.T) / 2 if self.symmetric else self.m)[a]
        clamped_p = np.maximum(p, 1e-12)
        if self.read == "error":
            return np.linalg.norm(self.compute_td_error(a, b))
        if self.read == "entropy":
            return -clamped_p @ np.log(clamped_p)
        return -np.log(clamped_p[b]) if self.read == "surprisal" else p[b]


@dataclass
class Recency:
    alpha: float

    def reset_episode(self):
        self.z = np.full(STATE_COUNT, 1 / STATE_COUNT)

    def learn(self, _, state):
        self.z = (1 - self.alpha) * self.z + self.alpha * np.eye(STATE_COUNT)[state]

    def compute_value(self, _, state):
        return self.z[state]


def evaluate_sequence(learner, states, episodes, queries=None):
    """Return the learner's value before each step, for that row's state or for its `queries`."""
    queries = np.array(states, float)[:, None] if queries is None else np.asarray(queries)
    values, previous_state = np.full(queries.shape, np.nan), None
    for row, state in enumerate(states):
        if row == 0 or episodes[row] != episodes[row - 1] or np.isnan(state):
            previous_state = None
            learner.reset_episode()
        if np.isnan(state):
            continue
        if previous_state is not None:
            values[row] = [
                np.nan if np.isnan(b) else learner.compute_value(previous_state, int(b))
                for b in queries[row]
            ]
        if previous_state is not None or isinstance(learner, Recency):
            learner.learn(previous_state, int(state))
        previous_state = int(state)
    return values


def evaluate_pairs(learner, sources, targets):
    """Return the value of each (source, target) pair. `sources` has one column per option."""
    table = np.array(
        [[learner.compute_value(a, b) for b in range(STATE_COUNT)] for a in range(STATE_COUNT)]
    )
    sources = np.asarray(sources, float).reshape(len(targets), -1)
    values = table[np.nan_to_num(sources).astype(int), np.asarray(targets)[:, None]]
    return np.where(np.isnan(sources), np.nan, values)


def create_distribution(family, predictors, family_parameters, min_response=0):
    """Return the SciPy distribution of each row's response, for any family except choice."""
    if family == "normal":
        return stats.norm(predictors, family_parameters["sigma"])
    if family == "gamma":
        return stats.gamma(
            family_parameters["shape"], scale=np.exp(predictors) / family_parameters["shape"]
        )
    if family == "bernoulli":
        lapse = family_parameters.get("lapse", 0)
        return stats.bernoulli((1 - lapse) * special.expit(predictors) + lapse / 2)
    return stats.lognorm(
        family_parameters["sigma"],
        family_parameters.get("shift", 0) * min_response,
        np.exp(predictors),
    )


def compute_choice_probabilities(predictors, lapse=0):
    """Return each option's probability. A NaN predictor marks an unavailable option."""
    is_available = ~np.isnan(predictors)
    probabilities = special.softmax(np.where(is_available, predictors, -np.inf), axis=-1)
    return (1 - lapse) * probabilities + lapse * is_available / is_available.sum(-1, keepdims=True)


def sample_choices(rng, table, predictors, lapse=0):
    indices = (
        compute_choice_probabilities(predictors, lapse).cumsum(1) < rng.random((len(table), 1))
    ).sum(1)
    return table[OPTIONS].to_numpy()[np.arange(len(table)), indices]


def simulate_study(seed=0, subjects=8, rows=140):
    """Return lognormal reaction times that depend on an SR term, x and kind."""
    rng, tables = np.random.default_rng(seed), []
    for subject in range(subjects):
        table = simulate_design(rng, rows).assign(id=subject + 1, age=rng.uniform(8, 25), valid=1)
        sr = evaluate_sequence(Successor(0.25, 0.5), table.node, np.zeros(rows))[:, 0]
        weights = rng.normal([6.3, -1.5, 0.1, 0.1], [0.2, 0.3, 0.05, 0.05])
        regressors = [np.ones(rows), np.nan_to_num(sr), table.x, table.kind == "b"]
        table["rt"] = np.exp(weights @ np.array(regressors) + rng.normal(0, 0.15, rows))
        tables.append(table)
    return pd.concat(tables, ignore_index=True)
