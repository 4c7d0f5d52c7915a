"""Deep values at long horizons, against value iteration."""

import gymnasium
import numpy as np
import pytest

import srkit

NEXT_STATES = np.array([[1, 2], [2, 0], [0, 1]])
REWARDS = np.array([[0.2, 1.0], [0.0, 0.6], [0.9, 0.3]])
SMALL = {"features": 8, "hidden": 32, "batch": 8, "pretraining": 50, "seed": 1}


def compute_exact_q(gamma):
    q = np.zeros_like(REWARDS)
    for _ in range(3000):
        q = REWARDS + gamma * q.max(axis=1)[NEXT_STATES]
    return q


def record_transitions():
    states, actions = np.divmod(np.arange(6), 2)
    return {
        "observations": np.eye(3)[states],
        "next_observations": np.eye(3)[NEXT_STATES[states, actions]],
        "actions": actions,
        "rewards": REWARDS[states, actions],
        "terminated": np.zeros(6),
    }


class ContinuingEnvironment(gymnasium.Env):
    observation_space = gymnasium.spaces.Discrete(3)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.state = 0
        return self.state, {}

    def step(self, action):
        reward, self.state = REWARDS[self.state, action], NEXT_STATES[self.state, action]
        return self.state, reward, False, False, {}


@pytest.mark.parametrize("method", ["dsr", "dqn", "vsp"])
def test_default_update_count_follows_gamma(method):
    network = srkit.train(method, record_transitions(), gamma=0.98, **SMALL)
    assert "by 10,050 updates" in network.summary
    assert network.q(np.eye(3)) == pytest.approx(compute_exact_q(0.98), rel=0.05)


@pytest.mark.parametrize("method", ["dsr", "dqn", "vsp"])
def test_target_interval_follows_gamma_in_an_environment(method):
    options = {"gamma": 0.99, "explore": 500, "steps": 500, "updates": 6000, **SMALL}
    network = srkit.train(method, ContinuingEnvironment(), **options)
    assert network.q(np.eye(3)) == pytest.approx(compute_exact_q(0.99), rel=0.05)
    assert "so few updates" not in network.summary


def test_summary_reports_too_few_updates_for_the_horizon():
    network = srkit.train("dsr", record_transitions(), gamma=0.99, updates=500, **SMALL)
    assert f"only 100 steps, and {100 * 0.99**100:.0f}% of" in network.summary
