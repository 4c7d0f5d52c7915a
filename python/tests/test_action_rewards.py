"""Rewards that depend on the action, for agents and for the value terms of a fit."""

import gymnasium
import numpy as np
import pandas as pd
import pytest
import reference_agents
from reference_agents import TASK, pivot_by_state_action
from scipy import special

import srkit

ACTION_COSTS = np.array([[0, 0.5], [0.3, -0.4], [-0.6, 0], [0, 0.7], [0, 0], [0, 0]])
COSTLY_TASK = TASK.assign(reward=TASK.reward - ACTION_COSTS[TASK.state, TASK.action])
EXPECTED_REWARDS = reference_agents.P @ reference_agents.ARRIVAL_REWARDS - ACTION_COSTS
OPTIMAL_AGENTS = ["sr-q", "model-based", "hybrid"]
ON_POLICY_AGENTS = ["sr-sarsa", "sr-actor-critic", "td", "sr-td", "sr-mb"]


def compute_action_values(gamma, policy=None):
    """Return Q on COSTLY_TASK by value iteration, for `policy` or else the optimal policy."""
    values = np.zeros_like(EXPECTED_REWARDS)
    for _ in range(300):
        state_values = values.max(1) if policy is None else (policy * values).sum(1)
        values = EXPECTED_REWARDS + gamma * reference_agents.P @ state_values
    return values


def hide_table(environment):
    return gymnasium.wrappers.TransformReward(environment, float)


@pytest.mark.parametrize(
    ("agent", "has_table"),
    [(agent, True) for agent in OPTIMAL_AGENTS + ON_POLICY_AGENTS]
    + [(agent, False) for agent in ("sr-q", "model-based", "sr-actor-critic")],
)
def test_values_and_sr_converge_with_action_costs(agent, has_table):
    options = {"policy_alpha": 0.0002} if agent == "sr-actor-critic" else {"epsilon": 0.6}
    options |= {"policy_alpha": 0.005} if agent == "sr-mb" else {}
    world = srkit.World(COSTLY_TASK, start=range(4))
    runs = srkit.run(
        world if has_table else hide_table(world.to_gymnasium()),
        agent=agent,
        alpha=0.005,
        gamma=0.8,
        steps=30_000,
        runs=12 if has_table else 3,
        rows=range(4),
        seed=1,
        **options,
    )
    nonterminal_values = runs.values.query("state < 4")
    policy = pivot_by_state_action(nonterminal_values, "probability")
    expected = compute_action_values(0.8, None if agent in OPTIMAL_AGENTS else policy)
    # Four standard errors of the delta rule's stationary noise, which is at most 0.04 per run.
    tolerance = 4 * 0.04 / np.sqrt(nonterminal_values.run.max())
    assert pivot_by_state_action(nonterminal_values, "value") == pytest.approx(
        expected, abs=tolerance
    )
    if agent in ON_POLICY_AGENTS and agent != "td":
        expected_sr = reference_agents.compute_successor(policy, 0.8)[:4].ravel()
        assert runs.successor.successor_value.tolist() == pytest.approx(expected_sr, abs=tolerance)


class Bandit(gymnasium.Env):
    """Arm i has reward 1 with probability `probabilities[i]`. There is one observation."""

    observation_space = gymnasium.spaces.Discrete(1)

    def __init__(self, probabilities, terminates):
        self.probabilities, self.terminates = probabilities, terminates
        self.action_space = gymnasium.spaces.Discrete(len(probabilities))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        reward = self.np_random.random() < self.probabilities[action]
        return 0, reward, self.terminates, False, {}


@pytest.mark.parametrize("terminates", [True, False])
@pytest.mark.parametrize("agent", ["sr-q", "sr-sarsa", "model-based"])
def test_stochastic_bandit_is_learned_without_a_transition_table(agent, terminates):
    probabilities = np.array([0.2, 0.9, 0.5])
    options = {"gamma": 0.5, "epsilon": 1, "alpha": 0.02, "steps": 2000, "runs": 10, "seed": 1}
    values = srkit.run(Bandit(probabilities, terminates), agent=agent, **options).values
    future_value = probabilities.mean() if agent == "sr-sarsa" else probabilities.max()
    expected = probabilities + (0 if terminates else future_value)
    assert values.groupby("action").value.mean().tolist() == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize(
    ("name", "episodes"),
    [("CliffWalking-v1", 600), pytest.param("Taxi-v4", 2000, marks=pytest.mark.slow)],
)
@pytest.mark.parametrize("wrap", [lambda environment: environment, hide_table])
def test_default_agent_return_approaches_q_learning(name, episodes, wrap):
    phases = [{"episodes": episodes}, {"episodes": 100, "epsilon": 0, "learn": False}]
    options = {"phases": phases, "max_steps": 200, "runs": 2, "seed": 1}
    runs = srkit.run(wrap(gymnasium.make(name)), agent=["sr-q", "q-learning"], **options)
    returns = runs.episodes.query("phase == 2").groupby("agent").reward.median()
    assert returns["sr-q"] >= returns["q-learning"] - 2


@pytest.mark.parametrize("agent", ["sr-q", "model-based", "sr-td", "sr-mb"])
def test_devaluation_applies_to_action_dependent_rewards(agent):
    task = {"state": ["a", "a"], "action": ["cheap", "costly"], "next": ["food"] * 2}
    phases = [{"episodes": 100}, {"episodes": 50, "start": "food", "rewards": {"food": -1}}]
    options = {"phases": phases, "alpha": 0.5, "epsilon": 1, "runs": 1, "seed": 1}
    values = srkit.run(task | {"reward": [1, 0.4]}, agent=agent, **options).values.value
    assert values.tolist() == pytest.approx([1, 0.4, -1, -1], abs=1e-6)


@pytest.mark.parametrize("agent", ["sr-q", "model-based", "td"])
def test_agent_learns_action_costs_absent_from_the_world(agent):
    world = {"state": ["a", "a"], "action": [0, 1], "next": ["end"] * 2, "reward": [0, 0]}
    learning_agent = srkit.Agent(agent, world, alpha=0.5)
    for action in [0, 1] * 40:
        learning_agent.learn("a", action, [3, -2][action], "end", terminated=True)
    assert learning_agent.values("a") == pytest.approx({0: 3, 1: -2})


@pytest.mark.parametrize("term", ["sr_value", "mb_value"])
@pytest.mark.parametrize("state_count", [1, 3])
def test_value_term_with_one_terminal_state_equals_rescorla_wagner(term, state_count):
    rng = np.random.default_rng(2)
    states, actions = rng.integers(state_count, size=150), rng.integers(2, size=150)
    rewards = 1.0 * (rng.random(150) < np.where(actions == states % 2, 0.7, 0.4))
    table = pd.DataFrame({"state": states, "action": actions, "reward": rewards})
    formula = f"action ~ {term}(state, reward, next=next, gamma=0, alpha=1)"
    model = srkit.Model(table.assign(next=9, left=0, right=1), formula, options=["left", "right"])
    values, expected = np.zeros((state_count, 2)), 0
    for state, action, reward in zip(states, actions, rewards, strict=True):
        expected += special.log_softmax(3 * values[state])[action]
        values[state, action] += 0.2 * (reward - values[state, action])
    assert model.log_likelihood([0.2, 3])[0] == pytest.approx(expected, abs=1e-10)


def test_mb_value_matches_the_agent_with_action_costs():
    options = {"alpha": 0.3, "gamma": 0.8, "beta": 1, "known_map": True, "seed": 1}
    steps = srkit.run(
        COSTLY_TASK, agent="model-based", runs=1, log=True, episodes=300, **options
    ).steps
    formula = "action ~ mb_value(state, reward, next=next)"
    model = srkit.Model(steps, formula, options=["option1", "option2"], episode="episode")
    agent, expected = srkit.Agent("model-based", COSTLY_TASK, **options), 0
    for step in steps.itertuples():
        expected += special.log_softmax(list(agent.values(step.state).values()))[step.action]
        agent.learn(
            step.state,
            step.action,
            step.reward,
            step.next,
            step.next in reference_agents.TERMINAL_STATES,
        )
    assert model.log_likelihood([0.3, 0.8, 0.3, 1])[0] == pytest.approx(expected, abs=1e-8)
