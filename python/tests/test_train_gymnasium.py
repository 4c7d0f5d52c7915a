"""`train` under Gymnasium's contract, and checkpoints in other environments."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from reference_sr import assert_close

import srkit

SMALL = {"features": 8, "hidden": 32, "batch": 12, "gamma": 0.5, "max_steps": 20, "seed": 1}
SMALL |= {"explore": 300, "steps": 300, "pretraining": 50, "updates": 1000}
TINY = {**SMALL, "explore": 2000, "steps": 50, "updates": 50}


class MaskedEnvironment(gymnasium.Env):
    """Two states alternate. Action 1 has reward 5 in state 0 only. Action 3 is always masked."""

    observation_space = spaces.Discrete(2)
    action_space = spaces.Discrete(4)
    masks = np.array([[1, 1, 0, 0], [1, 0, 1, 0]], np.int8)
    rewards = np.array([[-1, 5, 0, 0], [-2, 0, -4, 0]])

    def reset(self, *, seed=None, options=None):
        self.state = 0
        return self.state, {"action_mask": self.masks[self.state]}

    def step(self, action):
        assert self.masks[self.state, action]
        reward, self.state = self.rewards[self.state, action], 1 - self.state
        return self.state, reward, False, False, {"action_mask": self.masks[self.state]}


@pytest.mark.parametrize(
    ("method", "policy"),
    [("dsr", "greedy"), ("dqn", "greedy"), ("vsp", "greedy"), ("dsr", "uniform")],
)
def test_masked_actions_are_neither_taken_nor_bootstrapped_from(method, policy):
    environment = MaskedEnvironment()
    network = srkit.train(method, environment, policy=policy, **SMALL)
    state_rewards = [5, -2] if policy == "greedy" else [2, -3]
    values = np.linalg.solve([[1, -0.5], [-0.5, 1]], state_rewards)
    expected, is_allowed = environment.rewards + 0.5 * values[::-1, None], environment.masks == 1
    assert_close(network.q(np.eye(2))[is_allowed], expected[is_allowed], 0.15)
    select_action = network.create_policy(environment)
    assert [select_action(i, {"action_mask": environment.masks[i]}) for i in (0, 1)] == [1, 0]


@pytest.mark.parametrize(
    ("masks", "message"),
    [([[1, 1, 0, 0], [0, 0, 0, 0]], "allows no action"), ([[1, 1], [1, 1]], "does not fit")],
)
def test_invalid_mask_is_an_error(masks, message):
    environment = MaskedEnvironment()
    environment.masks = np.array(masks)
    with pytest.raises(ValueError, match=message):
        srkit.train("dqn", environment, **SMALL)


class BanditEnvironment(gymnasium.Env):
    """A one-step episode with reward 1 for `best_action`."""

    observation_space = spaces.Discrete(2, start=1)

    def __init__(self, action_space, best_action):
        self.action_space, self.best_action = action_space, best_action

    def reset(self, *, seed=None, options=None):
        return 1, {}

    def step(self, action):
        assert action in self.action_space
        assert isinstance(action, np.ndarray) == isinstance(self.best_action, np.ndarray)
        return 2, float(np.array_equal(action, self.best_action)), True, False, {}


@pytest.mark.parametrize(
    ("action_space", "best_action"),
    [
        (spaces.Discrete(3, start=1), 3),
        (spaces.MultiDiscrete([2, 3], start=[0, 1]), np.array([1, 2])),
        (spaces.MultiBinary(2), np.array([1, 0])),
    ],
)
def test_actions_are_elements_of_their_space(action_space, best_action):
    environment = BanditEnvironment(action_space, best_action)
    network = srkit.train("dqn", environment, **{**SMALL, "updates": 300})
    select_action = network.create_policy(environment)
    assert environment.step(select_action(*environment.reset()))[1] == 1


@pytest.mark.parametrize("method", ["dsr", "dqn"])
def test_termination_belongs_to_a_transition_and_not_to_a_state(method):
    class Environment(gymnasium.Env):
        observation_space = action_space = spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            return 0, {}

        def step(self, action):
            return 1, 1.0, action == 1, False, {}

    assert_close(srkit.train(method, Environment(), **SMALL).q([1, 0]), [2, 1], 0.05)


def test_observations_of_variable_size_are_an_error():
    environment = BanditEnvironment(spaces.Discrete(2), 0)
    environment.observation_space = spaces.Sequence(spaces.Discrete(2))
    with pytest.raises(ValueError, match="observations of a fixed size"):
        srkit.train("dqn", environment)


class InterruptAtCheckpoint(gymnasium.Wrapper):
    def step(self, action):
        if Path("model/checkpoint.safetensors").exists():
            raise InterruptedError
        return self.env.step(action)


def save_checkpoint(environment):
    with pytest.raises(InterruptedError):
        srkit.train("dqn", InterruptAtCheckpoint(environment), "model", **TINY)


def test_checkpoint_resumes_with_its_action_masks():
    save_checkpoint(MaskedEnvironment())
    resumed_network = srkit.train("dqn", MaskedEnvironment(), "model", **TINY)
    expected = srkit.train("dqn", MaskedEnvironment(), **TINY)
    assert "resuming from" in resumed_network.summary
    assert np.array_equal(resumed_network.q(np.eye(2)), expected.q(np.eye(2)))


def test_checkpoint_does_not_resume_in_another_environment_with_the_same_shapes():
    save_checkpoint(gymnasium.make("FrozenLake-v1"))
    with pytest.raises(ValueError, match="had another world: the environment FrozenLake-v1"):
        srkit.train("dqn", gymnasium.make("FrozenLake-v1", is_slippery=False), "model", **TINY)
    base_environment = gymnasium.make("FrozenLake-v1")
    shifted_environment = gymnasium.wrappers.TransformReward(
        base_environment, lambda reward: reward - 1
    )
    with pytest.raises(ValueError, match="gave other observations or rewards"):
        srkit.train("dqn", shifted_environment, "model", **TINY)
    assert "resuming from" in srkit.train("dqn", base_environment, "model", **TINY).summary


def test_checkpoint_resumes_in_an_environment_that_ignores_its_seed():
    rng = np.random.default_rng(1)
    noisy_environment = gymnasium.wrappers.TransformReward(
        MaskedEnvironment(), lambda _: rng.random()
    )
    save_checkpoint(noisy_environment)
    assert "resuming from" in srkit.train("dqn", noisy_environment, "model", **TINY).summary
