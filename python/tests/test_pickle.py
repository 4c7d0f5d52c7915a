"""A pickled or deep-copied object continues exactly as its original does."""

import copy
import json
import pickle

import gymnasium
import numpy as np
import pytest
from reference_agents import TASK
from test_gymnasium_contract import AGENTS

import srkit

COPIERS = [copy.deepcopy, lambda original: pickle.loads(pickle.dumps(original))]
pytestmark = pytest.mark.parametrize("clone", COPIERS, ids=["deepcopy", "pickle"])


@pytest.mark.parametrize(
    "options",
    [{}, {"lambda_": 0.9}, {"lambda_": 0.5, "count": "next", "terminal": 3, "probability": True}],
)
def test_learner_continues_with_its_traces(clone, options):
    states = np.random.default_rng(1).integers(70, size=200).tolist()
    steps = list(zip(states[:-1], states[1:], np.arange(199.0), strict=True))
    original = srkit.Learner(range(70), alpha=0.3, **options)
    for step in steps[:103]:
        original.step(*step)
    duplicate = clone(original)
    for step in steps[103:]:
        assert duplicate.step(*step).tolist() == original.step(*step).tolist()
    assert duplicate.matrix.tolist() == original.matrix.tolist()
    assert duplicate.values().tolist() == original.values().tolist()
    assert repr(duplicate) == repr(original)


def run_steps(agent, environment, state, step_count):
    """Return the last state, and each step's action, reward and errors. Action 1 costs 0.3."""
    history = []
    for _ in range(step_count):
        action = agent.act(state)
        next_state, reward, terminated, truncated, _ = environment.step(action)
        mask = [1, next_state != 3]
        step = (state, action, reward - 0.3 * action, next_state, terminated, truncated)
        history.append((action, reward, agent.learn(*step, action_mask=mask)))
        state = environment.reset()[0] if terminated or truncated else next_state
    return state, json.dumps(history)


@pytest.mark.parametrize(
    ("kind", "options"),
    [(kind, {}) for kind in AGENTS]
    + [("sarsa", {"lambda_": 0.9, "beta": 1}), ("sr-dyna", {"replay": "prioritised"})],
)
def test_agent_and_its_environment_continue(clone, kind, options):
    environment = srkit.World(TASK).to_gymnasium(max_steps=4)
    agent = srkit.Agent(kind, environment, seed=1, **options)
    state, _ = run_steps(agent, environment, environment.reset(seed=1)[0], 301)
    agent_copy, environment_copy = clone((agent, environment))
    expected = run_steps(agent, environment, state, 100)
    assert run_steps(agent_copy, environment_copy, state, 100) == expected
    assert agent_copy.to_frame().equals(agent.to_frame())
    assert repr(agent_copy) == repr(agent)


def test_agent_does_not_need_its_environment_to_pickle(clone):
    environment = gymnasium.make("Blackjack-v1")
    environment.unwrapped.unpicklable = (row for row in ())
    agent = srkit.Agent("q-learning", environment, seed=1)
    duplicate = clone(agent)
    states = [(total, 5, 0) for total in range(4, 22)]
    assert list(map(duplicate.act, states)) == list(map(agent.act, states))


def test_world_continues_with_its_drifting_rewards(clone):
    world = srkit.World("two-step")
    world.reset(seed=1)
    duplicate = clone(world)
    for _ in range(50):
        for method, arguments in ("step", ["left"]), ("step", ["right"]), ("reset", []):
            assert getattr(duplicate, method)(*arguments) == getattr(world, method)(*arguments)


def test_figure_keeps_its_image(clone):
    figure = srkit.solve("ring:4").plot()
    duplicate = clone(figure)
    assert (duplicate.svg, duplicate._repr_png_()) == (figure.svg, figure._repr_png_())
