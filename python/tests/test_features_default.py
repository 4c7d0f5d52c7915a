"""The default successor features, against discounted sums from a linear filter."""

import re

import numpy as np
import pandas as pd
import pytest
from reference_sr import assert_close
from scipy.signal import lfilter

import srkit

POSITIONS = {"time": "t", "position": ["x", "y"], "extent": "0:1,0:1"}
DT = 0.1


def compute_returns(values, discount):
    return lfilter([1], [1, -discount], np.asarray(values)[::-1], axis=0)[::-1]


def compute_r_squared(actual, expected):
    return 1 - np.sum((actual - expected) ** 2) / np.sum((expected - expected.mean(axis=0)) ** 2)


def parse_r_squared(result):
    return float(re.search(r"held-out R² = (-?[\d.]+)", result.summary)[1])


def simulate_path(duration, seed):
    return srkit.roam(duration=duration, dt=DT, seed=seed).to_frame()


def compute_rewards(path, x, y):
    return 1.0 * (np.hypot(path.x - x, path.y - y) < 0.2)


@pytest.mark.parametrize("basis", ["place:50", "tiles:6", "tiles:4:3", "fourier:3"])
@pytest.mark.parametrize("tau", [0.5, 5, 40])
def test_mean_successor_features_and_values_match_the_discounted_sums(basis, tau):
    path = simulate_path(1200, seed=11)
    path["reward"] = compute_rewards(path, 0.4, 0.6)
    result = srkit.features(path, basis=basis, tau=tau, reward="reward", **POSITIONS)
    horizon = 1 / (1 - np.exp(-DT / tau))
    features, successors = result.phi(path), result.psi(path)
    assert_close(successors.mean(axis=0) / horizon, features.mean(axis=0), 0.03)
    assert (features @ result.weights).mean() == pytest.approx(path.reward.mean(), rel=0.01)
    assert result.values(at=path).mean() / horizon == pytest.approx(path.reward.mean(), rel=0.1)


@pytest.mark.parametrize("duration", [60, 900])
@pytest.mark.parametrize("basis", ["place:50", "fourier:4"])
def test_default_predicts_a_new_path_better_than_td_and_lstd(basis, duration):
    training_path, test_path = simulate_path(duration, seed=12), simulate_path(1500, seed=13)
    scores = []
    for method in (None, "td", "lstd"):
        result = srkit.features(training_path, basis=basis, tau=3, method=method, **POSITIONS)
        expected = compute_returns(result.phi(test_path), np.exp(-DT / 3))
        scores.append(compute_r_squared(result.psi(test_path)[:-300], expected[:-300]))
    assert scores[0] > max(scores[1:])


@pytest.mark.parametrize("basis", ["place:50", "place:200"])
def test_held_out_r_squared_estimates_that_of_a_new_path(basis):
    result = srkit.features(simulate_path(1500, seed=14), basis=basis, tau=1, **POSITIONS)
    test_path = simulate_path(1500, seed=15)
    expected = compute_returns(result.phi(test_path), np.exp(-DT))
    actual = compute_r_squared(result.psi(test_path)[:-100], expected[:-100])
    assert parse_r_squared(result) == pytest.approx(actual, abs=0.05)


def test_short_episodes_are_bootstrapped_and_reported():
    path = simulate_path(900, seed=16)
    path["episode"] = path.index // 10
    result = srkit.features(path, basis="place:30", tau=3, episode="episode", **POSITIONS)
    expected = compute_returns(result.phi(path), np.exp(-DT / 3))
    assert result.psi(path).mean() == pytest.approx(expected.mean(), rel=0.05)
    # Nine steps per episode leave a weight of γᵏ unobserved, for k from 1 to 9.
    unobserved_percent = 100 * np.exp(-DT / 3 * np.arange(1, 10)).mean()
    assert f"({unobserved_percent:.0f}% of the discounted sums" in result.summary


def test_each_context_has_the_values_of_its_own_rewards():
    path = simulate_path(1500, seed=17)
    rewards = np.column_stack([compute_rewards(path, 0.3, 0.3), compute_rewards(path, 0.7, 0.6)])
    path["need"] = np.where(path.t % 200 < 100, "food", "water")
    path["reward"] = np.where(path.need == "food", *rewards.T)
    result = srkit.features(path, tau=1, reward="reward", context="need", **POSITIONS)
    expected = compute_returns(rewards, np.exp(-DT))
    assert_close(result.values(at=path).mean(axis=0) / expected.mean(axis=0), [1, 1], 0.1)


def test_single_reward_event_is_localized():
    path = simulate_path(300, seed=18)
    path["reward"] = 1.0 * path.t.between(100, 101)
    result = srkit.features(path, tau=1, reward="reward", **POSITIONS)
    reward_position = path.loc[path.reward == 1, ["x", "y"]].mean().to_numpy()
    predicted_rewards = result.phi(path) @ result.weights
    assert (
        np.hypot(*(path[["x", "y"]].to_numpy()[predicted_rewards.argmax()] - reward_position))
        < 0.15
    )
    assert predicted_rewards[path.reward == 1].mean() > 5 * predicted_rewards.mean()


@pytest.mark.parametrize("count", ["current", "next"])
def test_deterministic_cycle_gives_the_exact_sr(count):
    transitions = np.roll(np.eye(3), 1, axis=1)
    expected = np.linalg.inv(np.eye(3) - 0.9 * transitions)
    actual = srkit.features([0, 1, 2] * 5, features=np.eye(3), count=count).psi()
    assert_close(actual, expected if count == "current" else transitions @ expected, 1e-6)


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_one_hot_features_approach_the_exact_sr(is_shuffled):
    steps = srkit.walk("ring:8", steps=50_000, seed=19).to_frame()[["from", "to"]]
    steps = steps.sample(frac=1, random_state=0) if is_shuffled else steps
    exact_sr = srkit.solve("ring:8")
    result = srkit.features(steps, features=dict(zip(exact_sr.states, np.eye(8), strict=True)))
    assert np.abs(result.psi() / exact_sr.matrix - 1).max() < 0.1


def test_default_method_is_invariant_to_feature_scale():
    rows = lfilter([1], [1, -0.7], np.random.default_rng(20).normal(size=(300, 4)), axis=0)
    units = np.array([1e-9, 1, 1e3, 1e9])
    expected, actual = srkit.features(rows), srkit.features(rows * units)
    assert_close(actual.psi(rows * units) / units, expected.psi(rows), 1e-8)
    assert actual.summary == expected.summary


def test_rare_large_values_are_not_reported_as_divergence():
    rows = np.column_stack([np.ones(20_000), np.zeros(20_000)])
    rows[777::1999, 1] = 1e6
    expected = compute_returns(rows, 0.9).mean(axis=0)
    assert srkit.features(rows).psi(rows).mean(axis=0) == pytest.approx(expected, rel=0.01)


def test_td_options_imply_td_and_lambda_does_not():
    table = {"x": np.random.default_rng(21).random(50), "reward": np.ones(50)}
    for options in ({"alpha": 0.1}, {"reward_alpha": 0.1}, {"trace": "dutch"}):
        assert "by TD" in srkit.features(table, reward="reward", **options).summary
    assert "by ridge LSTD, with γ = 0.9, λ = 0.3," in srkit.features(table, lambda_=0.3).summary


@pytest.mark.published
def test_linear_track_has_the_documented_r_squared(published):
    path = pd.read_csv(published / "linear-track/position.csv")
    centred_positions = (path[["x", "y"]] - path[["x", "y"]].mean()).to_numpy()
    path["distance"] = (
        centred_positions @ np.linalg.svd(centred_positions, full_matrices=False)[2][0]
    )
    options = {"time": "t", "position": "distance", "basis": "place:30", "tau": 4}
    for method, expected in {"td": 0.29, "lstd": 0.07, None: 0.59}.items():
        result = srkit.features(path, method=method, **options)
        returns = compute_returns(result.phi(path), np.exp(-path.t.diff().median() / 4))
        assert compute_r_squared(result.psi(path), returns) == pytest.approx(expected, abs=0.01)
    assert parse_r_squared(result) == 0.51
