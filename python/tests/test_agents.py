"""Each agent, against a reference implementation and the exact values of its policy."""

import numpy as np
import pytest
import reference_agents
from reference_agents import TASK, TERMINAL_STATES, pivot_by_state_action

import srkit

RATES = {"alpha": 0.3, "gamma": 0.8}
TRACES, REWARDS = {"lambda_": 0.7}, {"reward_alpha": 0.2}
TD_REWARD_RULE = {"reward_rule": "td"}


@pytest.mark.parametrize(
    ("agent", "options"),
    [
        *[(agent, extra) for agent in ("q-learning", "sarsa") for extra in ({}, TRACES)],
        *[
            (agent, REWARDS)
            for agent in ("td", "model-based", "sr-td", "sr-sarsa", "sr-q", "sr-mb")
        ],
        ("td", REWARDS | TRACES),
        ("sr-td", REWARDS | TD_REWARD_RULE),
        ("sr-mb", REWARDS | TD_REWARD_RULE),
    ],
)
def test_updates_match_the_reference_agent(agent, options):
    world, actual_agent = srkit.World(TASK), srkit.Agent(agent, TASK, **RATES, **options, seed=1)
    reference_agent, rng = (
        reference_agents.ReferenceAgent(agent, **RATES, **options),
        np.random.default_rng(1),
    )
    for episode in range(60):
        state, action = world.reset(seed=episode), rng.integers(2)
        while action is not None:
            next_state, reward, terminated = world.step(action)
            next_action = None if terminated else rng.integers(2)
            errors = actual_agent.learn(
                state, action, reward, next_state, terminated, next_action=next_action
            )
            expected = reference_agent.learn(state, action, reward, next_state, next_action)
            assert errors.reward == pytest.approx(expected, abs=1e-10)
            state, action = next_state, next_action
    assert pivot_by_state_action(actual_agent.to_frame(), "value") == pytest.approx(
        reference_agent.compute_values(), abs=1e-10
    )


OPTIMAL_CASES = [
    *[(agent, {}) for agent in ("q-learning", "model-based", "sr-q")],
    ("model-based", {"known_map": True}),
    ("dyna-q", {"replay": "uniform", "replays": 2}),
    ("hybrid", {"mix": ["sr-q", "q-learning"], "weight": 0.3}),
]
ON_POLICY_CASES = [
    *[(agent, {}) for agent in ("td", "sarsa", "sr-td", "sr-sarsa")],
    ("sarsa", TRACES),
    ("sr-td", TD_REWARD_RULE),
    *[("sr-mb", {"policy_alpha": 0.005} | rule) for rule in ({}, TD_REWARD_RULE)],
    *[("sr-dyna", {"replays": 0} | rule) for rule in ({}, TD_REWARD_RULE)],
    *[("sr-actor-critic", {"policy_alpha": 0.0002} | rule) for rule in ({}, TD_REWARD_RULE)],
]


def run_to_convergence(agent, **options):
    policy_options = {} if agent == "sr-actor-critic" else {"epsilon": 0.6}
    options = {"alpha": 0.005, "gamma": 0.8, "steps": 60_000, "runs": 16} | policy_options | options
    return srkit.run(TASK, agent=agent, start=range(4), rows=range(4), seed=1, **options)


@pytest.mark.parametrize("max_steps", [1000, 1], ids=["terminated", "truncated"])
@pytest.mark.parametrize(("agent", "options"), OPTIMAL_CASES + ON_POLICY_CASES)
def test_values_converge_to_the_exact_values(agent, options, max_steps):
    """Truncating each episode after one step has no effect, since truncation still bootstraps."""
    runs = run_to_convergence(agent, max_steps=max_steps, **options)
    policy, optimal_values = (
        pivot_by_state_action(runs.values, "probability"),
        reference_agents.compute_optimal_values(0.8),
    )
    policy_values = reference_agents.compute_policy_values(policy, 0.8)
    assert np.abs(policy_values - optimal_values).max() > 0.15
    expected = optimal_values if (agent, options) in OPTIMAL_CASES else policy_values
    assert pivot_by_state_action(runs.values, "value") == pytest.approx(expected, abs=0.025)


@pytest.mark.parametrize(
    ("agent", "options"), [case for case in ON_POLICY_CASES if case[0].startswith("sr-")]
)
def test_sr_converges_to_the_sr_of_the_policy(agent, options):
    runs = run_to_convergence(
        agent, **options, **({"replay": "uniform"} if agent == "sr-dyna" else {})
    )
    expected = reference_agents.compute_successor(
        pivot_by_state_action(runs.values, "probability"), 0.8
    )[:4]
    if "reward_rule" in options and agent in ("sr-td", "sr-actor-critic"):
        expected[:, TERMINAL_STATES] = 0
    assert runs.successor.successor_value.tolist() == pytest.approx(expected.ravel(), abs=0.025)


@pytest.mark.parametrize("replay", ["recent", "uniform", "prioritised"])
def test_offline_replay_converges_to_the_optimal_policy(replay):
    phases = [{"steps": 3000, "epsilon": 1}, {"episodes": 0, "rest": 20_000}]
    options = {
        "alpha": 0.5,
        "reward_alpha": 1,
        "replay": replay,
        "replays": 0,
        "beta": 5,
        "runs": 1,
        "seed": 1,
    }
    values = srkit.run("t-maze", agent="sr-dyna", phases=phases, **options).values
    value_before_replay, value_after_replay = (
        values[values.state == "r5c4"].groupby("phase").value.max()
    )
    assert value_before_replay < 0.5
    assert value_after_replay == pytest.approx(2 * 0.9**6, abs=1e-6)


def test_prioritised_replay_needs_fewer_steps_than_recent_replay():
    def compute_mean_steps(replay):
        options = {"agent": "sr-dyna", "alpha": 1, "replays": 3, "episodes": 6, "seed": 1}
        episodes = srkit.run("two-rooms", replay=replay, max_steps=10**5, **options).episodes
        return episodes.steps[episodes.episode > 1].mean()

    assert compute_mean_steps("prioritised") < compute_mean_steps("recent") / 2


@pytest.mark.parametrize("agent", ["q-learning", "sarsa", "td", "model-based", "sr-q", "sr-td"])
def test_terminal_transition_does_not_bootstrap(agent):
    phases = [{"episodes": 300}, {"episodes": 300, "terminal": "r1c2", "rewards": {"r1c2": 0.5}}]
    values = srkit.run("S.1", agent=agent, alpha=0.5, epsilon=1, phases=phases, seed=1).values
    right = values.query("state == 'r1c1' and action == 'right' and phase == 2").value
    assert right.tolist() == pytest.approx([0.5] * 20)


@pytest.mark.parametrize(
    "agent",
    sorted({agent for agent, _ in OPTIMAL_CASES + ON_POLICY_CASES}),
)
def test_agent_learns_the_goal_value_and_the_shortest_path(agent):
    runs = srkit.run("S..1", agent=agent, episodes=1000, runs=3, seed=1)
    goal_values = runs.values.query("state == 'r1c3' and action == 'right'").value
    assert goal_values.tolist() == pytest.approx([1] * 3)
    assert runs.episodes.query("episode > 900").steps.median() == 3


def test_model_based_agent_replans_around_a_new_wall():
    phases = [{"episodes": 5}, {"episodes": 30, "walls": "A"}]
    episodes = srkit.run("tolman-detour", agent="model-based", phases=phases, seed=1).episodes
    assert episodes.query("episode > 25").terminated.all()


def test_state_prediction_error_is_td_error_norm_or_model_surprise():
    sr_agent, model_based_agent = (
        srkit.Agent(agent, TASK, alpha=0.5, gamma=0.5) for agent in ("sr-q", "model-based")
    )
    steps = [(0, 0, 0, 1), (0, 0, 0, 1), (0, 0, 0, 2), (0, 0, 0, 2)]
    assert [sr_agent.learn(*step).state for step in steps[:3]] == pytest.approx([1, 0.5, 1.25])
    assert [model_based_agent.learn(*step).state for step in steps] == [1, 0, 1, 0.5]
    assert np.isnan(srkit.Agent("sarsa", TASK).learn(*steps[0]).state)


def test_manual_stepping_matches_run():
    runs = srkit.run("t-maze", agent="sr-dyna", episodes=20, max_steps=30, runs=1, seed=3)
    world, agent = srkit.World("t-maze"), srkit.Agent("sr-dyna", "t-maze", seed=3)
    for _ in range(20):
        state, terminated = world.reset(), False
        for step in range(1, 31):
            action = agent.act(state)
            next_state, reward, terminated = world.step(action)
            agent.learn(
                state, action, reward, state := next_state, terminated, truncated=step == 30
            )
            if terminated:
                break
    assert agent.to_frame().value.tolist() == runs.values.value.tolist()
    start_index = agent.states.index("r5c4")
    assert agent.successor[start_index].tolist() == runs.successor.successor_value.tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda agent: agent.act(4), 'the state "4" has no actions'),
        (lambda agent: agent.act(9), '"9"'),
        (lambda agent: agent.learn(0, 7, 0, 1), 'no action "7"; it has "0", "1"'),
        (lambda agent: agent.learn(0, 0, np.nan, 1), "a reward must be a finite number"),
        (lambda agent: agent.successor, "sarsa has no SR"),
        (lambda agent: agent.enter("t-maze"), "the same states and actions"),
    ],
)
def test_invalid_agent_call_raises_value_error(call, message):
    with pytest.raises(ValueError, match=message):
        call(srkit.Agent("sarsa", TASK))
