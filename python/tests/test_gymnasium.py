"""srkit's worlds as Gymnasium environments, and srkit's agents in Gymnasium's environments."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import srkit

WORLDS = ["open-field", "two-rooms", "four-rooms", "t-maze", "tolman-detour", "two-step"]


@pytest.mark.parametrize("name", [*WORLDS, "russek-latent", "russek-detour"])
def test_built_in_worlds_pass_check_env(name):
    world = srkit.World(name, slip=None if name == "two-step" else 0.2)
    check_env(world.to_gymnasium().unwrapped)


def test_environment_distinguishes_truncation_from_termination_and_masks_actions():
    table = {"state": ["a", "b"], "action": ["go", "stop"], "next": ["b", "c"], "reward": [0, 1]}
    environment = srkit.World(table).to_gymnasium(max_steps=2)
    assert environment.reset()[1]["action_mask"].tolist() == [1, 0]
    assert [environment.step(1)[:4] for _ in range(2)] == [
        (0, 0, False, False),
        (0, 0, False, True),
    ]
    environment.reset()
    assert [environment.step(action)[:3] for action in (0, 1)] == [(1, 0, False), (2, 1, True)]


def test_world_gives_the_same_episodes_through_gymnasium():
    options = {"agent": ["sr-td", "model-based"], "episodes": 20, "runs": 2, "seed": 1}
    world = srkit.World("t-maze")
    actual, expected = (
        srkit.run(source, **options).episodes for source in (world.to_gymnasium(), world)
    )
    assert actual.steps.equals(expected.steps)


def train_and_evaluate(name, training, **options):
    phases = [*training, {"name": "test", "episodes": 200, "epsilon": 0, "learn": False}]
    environment = gymnasium.make(name, **options.pop("make_options", {}))
    runs = srkit.run(environment, agent="sr-q", phases=phases, runs=3, seed=1, **options)
    return runs.episodes.query("phase == 'test'").groupby("run").reward.mean()


def test_sr_agent_solves_frozen_lake():
    """Gymnasium's threshold is a success rate of 0.7, and the optimal policy achieves 0.74."""
    assert (
        train_and_evaluate(
            "FrozenLake-v1", [{"episodes": 1000}], make_options={"is_slippery": False}
        )
        == 1
    ).all()
    training_phases = [{"episodes": 15_000, "epsilon": 0.5}]
    assert train_and_evaluate("FrozenLake-v1", training_phases, alpha=0.02, gamma=0.99).mean() > 0.7


def test_sr_agent_finds_the_shortest_path_in_cliff_walking():
    rewards = train_and_evaluate("CliffWalking-v1", [{"episodes": 600}], alpha=0.5, gamma=0.95)
    assert rewards.tolist() == [-13] * 3


def test_tuple_observations_are_supported_and_seeded_runs_repeat():
    runs = [srkit.run(gymnasium.make("Blackjack-v1"), runs=2, seed=1).episodes for _ in range(2)]
    assert runs[0].equals(runs[1])
    assert all(len(state) == 3 for state in runs[0].end)


class FaultyEnvironment(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2, start=5)

    def __init__(self, step):
        self.step = step

    def reset(self, seed=None):
        return 5, {}


@pytest.mark.parametrize(
    ("step", "error", "message"),
    [
        (lambda action: {}[action], KeyError, "[56]"),
        (lambda _: (9, 0, False, False, {}), ValueError, "the observation 9 is not in"),
        (lambda _: (5, np.nan, False, False, {}), ValueError, "gave the reward NaN"),
    ],
)
def test_environment_errors_propagate(step, error, message):
    with pytest.raises(error, match=message):
        srkit.run(FaultyEnvironment(step))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("CartPole-v1", {}, "need discrete observations"),
        ("Blackjack-v1", {"agent": "sr-td"}, "sr-td looks one step ahead, so it needs a world"),
        ("FrozenLake-v1", {"slip": 0.1}, "`slip` applies only to srkit's own worlds"),
        ("FrozenLake-v1", {"phases": [{"walls": "B"}]}, "only srkit's own worlds can be changed"),
    ],
)
def test_unsupported_environment_options_are_rejected(name, options, message):
    with pytest.raises(ValueError, match=message):
        srkit.run(gymnasium.make(name), **options)


def test_environment_model_is_used_unless_a_wrapper_may_change_it():
    environment = gymnasium.make("FrozenLake-v1", is_slippery=False)
    assert srkit.solve(environment, policy="optimal").values()[0] == pytest.approx(0.9**5)
    flipped_environment = gymnasium.wrappers.TransformObservation(
        environment, lambda observation: 15 - observation, None
    )
    with pytest.raises(ValueError, match="needs a world that gives its model"):
        srkit.run(flipped_environment, agent="td")


def test_model_extraction_finds_all_starts_and_preserves_the_episode():
    name = max(name for name in gymnasium.registry if name.startswith("Taxi-"))
    environment = gymnasium.make(name)
    state = environment.reset(seed=3)[0]
    assert "300 starts" in srkit.solve(environment).summary
    assert environment.unwrapped.s == state
