"""A value term depends only on its subject's rows, and on each state's latest choice set."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import srkit

TERMS = ["sr_value", "mb_value", "mf_value"]
OPTIONS = {"options": ["first", "second"], "subject": "id", "episode": "trial"}


def simulate_subject(subject, rng):
    """Return random choices in a task with random states, actions, rewards and choice sets."""
    states = rng.choice(8, size=rng.integers(2, 6), replace=False)
    actions = rng.choice(list("abcde"), size=3, replace=False)
    successors = {(s, a): rng.choice(states, 2) for s in states for a in actions}
    costs = dict(zip(actions, rng.normal(size=3) * rng.integers(2), strict=True))
    rows, state = [], states[0]
    for row in range(60):
        choice_set = rng.choice(actions, size=2, replace=False)
        action = rng.choice(choice_set)
        next_state = rng.choice(successors[state, action])
        reward = next_state % 3 - costs[action]
        rows.append((subject, row // 6, state, *choice_set, action, next_state, reward))
        state = next_state
    columns = ["id", "trial", "state", "first", "second", "action", "next", "reward"]
    return pd.DataFrame(rows, columns=columns)


@pytest.mark.parametrize("term", TERMS)
@pytest.mark.parametrize("seed", range(6))
def test_subject_ml_fit_does_not_depend_on_other_subjects(term, seed):
    rng = np.random.default_rng(seed)
    table = pd.concat([simulate_subject(subject, rng) for subject in range(3)], ignore_index=True)
    formula = f"action ~ {term}(state, reward, next=next, gamma=0.7)"
    tables = (table, table.query("id == 1"))
    joint_model, single_subject_model = (srkit.Model(rows, formula, **OPTIONS) for rows in tables)
    parameters = rng.uniform(0.1, 0.9, len(joint_model.parameters))
    assert (
        joint_model.log_likelihood(parameters)[1]
        == single_subject_model.log_likelihood(parameters)[0]
    )
    fits = (srkit.fit(rows, formula, method="ml", seed=1, **OPTIONS) for rows in tables)
    actual, expected = (fit.subjects.query("id == 1").reset_index(drop=True) for fit in fits)
    pd.testing.assert_frame_equal(actual, expected)


@pytest.mark.parametrize("term", ["mb_value", "mf_value"])
def test_values_use_the_latest_choice_set(term):
    table = simulate_subject(0, np.random.default_rng(5))
    table = table.assign(reward=table.next % 3, action=table.action.map("abcde".index))
    table[["first", "second"]] = table[["first", "second"]].map("abcde".index)
    alpha, gamma, weight = 0.3, 0.9, 2

    probabilities, rewards, q = np.zeros((8, 5, 8)), np.zeros(8), np.zeros((8, 5))
    probabilities[table.state, table.action, table.next] = 1
    probabilities /= np.maximum(probabilities.sum(2, keepdims=True), 1)
    rows = list(table.itertuples())
    choice_sets = {row.state: [row.first, row.second] for row in reversed(rows)}
    expected = 0
    for row, next_row in zip(rows, [*rows[1:], None], strict=True):
        choice_sets[row.state] = [row.first, row.second]
        for _ in range(400 if term == "mb_value" else 0):
            max_values = [
                q[state, choice_sets[state]].max() if state in choice_sets else 0
                for state in range(8)
            ]
            q = probabilities @ (rewards + gamma * np.array(max_values))
        log_probabilities = special.log_softmax(weight * q[row.state, choice_sets[row.state]])
        expected += log_probabilities[choice_sets[row.state].index(row.action)]
        pair = row.state, row.action
        target = row.reward
        if next_row and next_row.trial == row.trial:
            target += gamma * q[row.next, [next_row.first, next_row.second]].max()
        q[pair] += alpha * (target - q[pair])
        probabilities[pair] += alpha * (np.eye(8)[row.next] - probabilities[pair])
        rewards[row.next] += alpha * (row.reward - rewards[row.next])

    model = srkit.Model(table, f"action ~ {term}(state, reward, next=next)", **OPTIONS)
    parameters = [alpha, gamma, alpha, weight] if term == "mb_value" else [alpha, gamma, weight]
    assert model.log_likelihood(parameters)[0] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("name", ["value_fit", "pooled_value_fit"])
def test_released_fit_keeps_its_estimates_and_likelihood(project, name):
    directory = project / "python/tests/data/b467440" / name
    fit, expected = srkit.load(directory), pd.read_csv(directory / "subjects.csv")
    pd.testing.assert_frame_equal(fit.subjects, expected, check_dtype=False)
    predictions = pd.read_csv(directory / "trials.csv").prediction
    assert fit.trials.prediction.tolist() == pytest.approx(predictions.tolist(), abs=1e-9)
