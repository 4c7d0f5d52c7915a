"""Terms that start from a known world or graph, and SARSA, against reference loops."""

import re

import numpy as np
import pandas as pd
import pytest
from reference_models import OPTIONS, RING, STATE_COUNT, Successor, simulate_design
from scipy import special

import srkit

TRANSITIONS = np.array([[0.8, 0.2], [0.3, 0.7]])
WORLD = pd.DataFrame(
    [("start", a, f"s{s}", TRANSITIONS[a, s], 0) for a in range(2) for s in range(2)]
    + [(f"s{s}", a, f"end{s}{a}", 1, 0) for s in range(2) for a in range(2)],
    columns=["state", "action", "next", "probability", "reward"],
)
DECISION_OPTIONS = {"options": ["option1", "option2"], "episode": "trial"}
PLANNER = "action ~ mb_value(state, reward, next=next, alpha=0)"


def simulate_decisions(trial_count):
    rng, rows = np.random.default_rng(0), []
    for trial in range(trial_count):
        first_action, second_action, reward = rng.integers(2, size=3)
        s = rng.choice(2, p=TRANSITIONS[first_action])
        rows.append((trial, "start", first_action, f"s{s}", 0))
        rows.append((trial, f"s{s}", second_action, f"end{s}{second_action}", reward))
    table = pd.DataFrame(rows, columns=["trial", "state", "action", "next", "reward"])
    return table.assign(option1=0, option2=1)


def sum_log_probabilities(logits, choices):
    return special.log_softmax(logits, axis=1)[np.arange(len(logits)), choices].sum()


@pytest.mark.parametrize("alpha", [0, 0.2])
@pytest.mark.parametrize("trial_count", [3, 60])
def test_the_planner_starts_from_the_worlds_transitions(alpha, trial_count):
    table, values = simulate_decisions(trial_count), []
    transitions, rewards = TRANSITIONS.copy(), np.zeros((2, 2))
    for first, second in zip(table[::2].itertuples(), table[1::2].itertuples(), strict=True):
        s = int(first.next[1])
        values += [0.9 * transitions @ rewards.max(1), rewards[s].copy()]
        transitions[first.action] += alpha * (np.eye(2)[s] - transitions[first.action])
        rewards[s, second.action] += 0.4 * (second.reward - rewards[s, second.action])
    formula = f"action ~ mb_value(state, reward, next=next, alpha={alpha})"
    model = srkit.Model(table, formula, world=WORLD, **DECISION_OPTIONS)
    parameters = {"mb_value.gamma": 0.9, "mb_value.reward_alpha": 0.4, "mb_value": 3}
    expected = sum_log_probabilities(3 * np.array(values), table.action)
    assert model.log_likelihood(parameters) == pytest.approx([expected], rel=1e-12)


def test_a_saved_fit_keeps_its_world():
    WORLD.to_csv("world.csv", index=False)
    fit = srkit.fit(simulate_decisions(60), PLANNER, world="world.csv", **DECISION_OPTIONS)
    fit.save("fit")
    parameters = {"mb_value.gamma": 1, "mb_value.reward_alpha": 0.4, "mb_value": 3}
    expected = fit.model.log_likelihood(parameters)
    assert srkit.load("fit").model.log_likelihood(parameters) == expected


@pytest.mark.parametrize(
    ("formula", "world", "message"),
    [
        (PLANNER, None, "alpha=0 learns no transitions, so it needs a `world`"),
        (PLANNER, "four-rooms", 'does not have the action "0" in the state "start"'),
        (PLANNER, WORLD.replace("end11", "end10"), 'led to "end11", which is impossible'),
        ("action ~ mf_value(state, reward, next=next)", WORLD, "applies only to mb_value"),
    ],
)
def test_a_world_that_contradicts_the_model_is_an_error(formula, world, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        srkit.Model(simulate_decisions(60), formula, world=world, **DECISION_OPTIONS)


def test_exchanged_actions_in_the_world_give_a_warning():
    table, world = simulate_decisions(200), WORLD.copy()
    world.loc[:3, "action"] = 1 - world.action[:4]
    with pytest.warns(srkit.FitWarning) as records:
        srkit.fit(table, PLANNER, world=world, **DECISION_OPTIONS)
    assert any("The rows contradict" in str(record.message) for record in records)


def test_sarsa_learns_a_step_only_after_the_next_choice():
    """States recur within an episode, so an earlier update would leak each choice."""
    rng, (alpha, gamma, lambda_) = np.random.default_rng(1), (0.3, 0.8, 0.6)
    states, actions = rng.integers(2, size=61), rng.integers(2, size=60)
    rewards, q, values = rng.normal(size=60), np.zeros((2, 2)), []
    traces = np.zeros((2, 2))

    def learn_step(row, next_value):
        pair = states[row], actions[row]
        traces[:] *= gamma * lambda_
        traces[pair] = 1
        q[:] += alpha * traces * (rewards[row] + gamma * next_value - q[pair])

    for row in range(60):
        values.append(q[states[row]].copy())
        if row % 10 > 0:
            learn_step(row - 1, q[states[row], actions[row]])
        if row % 10 == 9:
            learn_step(row, 0)
            traces[:] = 0
    columns = {"state": states[:-1], "next": states[1:], "action": actions, "reward": rewards}
    table = pd.DataFrame(columns).assign(trial=np.arange(60) // 10, option1=0, option2=1)
    formula = "action ~ mf_value(state, reward, next=next, lambda=free, target=chosen)"
    actual = srkit.Model(table, formula, **DECISION_OPTIONS).log_likelihood(
        [alpha, gamma, lambda_, 2]
    )
    assert actual == pytest.approx([sum_log_probabilities(2 * np.array(values), actions)])


@pytest.mark.parametrize(
    ("settings", "count", "read_matrix"),
    [
        ("read=counts", "next", lambda m: m),
        ("read=counts", "current", lambda m: m),
        ("symmetric=true", "next", lambda m: 0.3 * (m + m.T) / 2),
        ("read=surprisal, normalise=row", "current", lambda m: -np.log(m / m.sum(1)[:, None])),
    ],
)
def test_an_sr_starts_from_the_graphs_and_learns_from_each_move(settings, count, read_matrix):
    rng = np.random.default_rng(2)
    table = simulate_design(rng, 80)
    options, choices = table[OPTIONS].to_numpy(), rng.integers(2, size=80)
    table["choice"] = options[np.arange(80), choices]
    learner, logits = Successor(0.4, 0.7, count=count).solve_on_ring(), np.full((80, 3), -np.inf)
    for row, move in enumerate(table.itertuples()):
        available_options = options[row][~np.isnan(options[row])].astype(int)
        logits[row, : len(available_options)] = read_matrix(learner.m)[available_options, move.goal]
        learner.learn(move.node, int(move.choice))
    formula = f"choice ~ sr(option, goal, learn=true, state=node, count={count}, {settings})"
    model = srkit.Model(table, formula, options=OPTIONS, graph=RING, states=range(STATE_COUNT))
    expected = sum_log_probabilities(2 * logits, choices)
    assert model.log_likelihood([0.4, 0.7, 2]) == pytest.approx([expected], rel=1e-10)


def test_a_row_is_normalised_before_its_entropy_is_read():
    table = simulate_design(np.random.default_rng(3), 50)
    learner, expected = Successor(0.4, 0.7, init="identity"), []
    for a, b in zip(table.node, table.node[1:], strict=False):
        probabilities = np.maximum(learner.m[a] / learner.m[a].sum(), 1e-12)
        expected.append(-probabilities @ np.log(probabilities))
        learner.learn(a, b)
    formula = "x ~ sr(node, alpha=0.4, gamma=0.7, init=identity, read=entropy, normalise=row)"
    fit = srkit.fit(table, formula, states=range(STATE_COUNT))
    assert fit.trials.sr[1:].to_numpy() == pytest.approx(expected)
