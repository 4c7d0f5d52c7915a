"""Gymnasium's contract: termination by transition, action masks, and every finite space."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import srkit

AGENTS = ["td", "q-learning", "sarsa", "dyna-q", "model-based", "sr-td", "sr-sarsa", "sr-q"]
AGENTS += ["sr-actor-critic", "sr-mb", "sr-dyna", "hybrid"]
GAMMA = 0.8


class TableEnvironment(gymnasium.Env):
    """Samples transitions from `table` and starts uniformly. A masked action fails an assertion."""

    def __init__(self, table, masks=None, exposes_table=True):
        self.table, self.masks = table, masks
        self.P = table if exposes_table else None
        self.observation_space = spaces.Discrete(len(table))
        self.action_space = spaces.Discrete(len(table[0]))

    def get_info(self):
        return {} if self.masks is None else {"action_mask": self.masks[self.state]}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(len(self.table)))
        return self.state, self.get_info()

    def step(self, action):
        assert self.masks is None or self.masks[self.state][action]
        transitions = self.table[self.state][action]
        _, self.state, reward, terminated = transitions[self.np_random.integers(len(transitions))]
        return self.state, reward, terminated, False, self.get_info()


def generate_table(seed, branch_count):
    """Return a nested-list `P` in which any transition may terminate, and each state's mask."""
    rng = np.random.default_rng(seed)

    def generate_transition():
        return 1 / branch_count, int(rng.integers(5)), rng.normal(), rng.random() < 0.3

    table = [
        [[generate_transition() for _ in range(branch_count)] for _ in range(3)] for _ in range(5)
    ]
    return table, np.array([rng.permutation([1, 1, 0]) for _ in range(5)], np.int8)


def compute_action_values(table, masks, reduce, gamma=GAMMA):
    """Return Q by value iteration, with NaN where masked. `reduce` is nanmax or nanmean."""
    state_values = np.zeros(len(table))
    for _ in range(400):
        values = [
            [
                sum(
                    p * (r + gamma * state_values[n] * (not terminated))
                    for p, n, r, terminated in transitions
                )
                for transitions in row
            ]
            for row in table
        ]
        values = np.where(masks, values, np.nan)
        state_values = reduce(values, axis=1)
    return values


@pytest.mark.parametrize(
    ("agent", "exposes_table"),
    [(agent, True) for agent in AGENTS]
    + [(agent, False) for agent in AGENTS if agent not in ("td", "sr-td", "sr-mb")],
)
def test_agents_obey_masks_and_terminating_transitions(agent, exposes_table):
    table, masks = generate_table(3, branch_count=1)
    options = {"policy_alpha": 1e-9} if agent == "sr-actor-critic" else {"epsilon": 1}
    options |= {"policy_alpha": 0.005} if agent == "sr-mb" else {}
    options |= {"replays": 0} if agent == "sr-dyna" else {}
    environment = TableEnvironment(table, masks, exposes_table)
    options |= {"alpha": 0.02, "gamma": GAMMA, "steps": 8000, "runs": 2, "seed": 1}
    actual = srkit.run(environment, agent=agent, **options).values
    is_optimal = agent in ("q-learning", "dyna-q", "model-based", "sr-q", "hybrid")
    expected = compute_action_values(table, masks, np.nanmax if is_optimal else np.nanmean)
    means = actual.groupby(["state", "action"]).value.mean().unstack().to_numpy()
    assert means == pytest.approx(expected, abs=0.01 if is_optimal else 0.2, nan_ok=True)
    assert actual.groupby(["run", "state"]).probability.sum().tolist() == pytest.approx([1] * 10)


@pytest.mark.parametrize(
    "options",
    [{"beta": 1}, {"agent": "sr-dyna", "replay": "prioritised"}, {"agent": "hybrid", "beta": 2}],
)
def test_masks_may_change_between_visits(options):
    class RandomMaskEnvironment(TableEnvironment):
        def get_info(self):
            self.masks[self.state] = self.np_random.permutation([1, 1, 0])
            self.history.append(np.flatnonzero(self.masks[self.state]).tolist())
            return super().get_info()

    table = [[[(1, 0, reward, False)] for reward in (1, 2, 3)]]
    environment = RandomMaskEnvironment(table, np.ones((1, 3), np.int8))
    environment.history = []
    steps = srkit.run(environment, steps=200, runs=1, log=True, seed=1, **options).steps
    assert steps[["option1", "option2"]].to_numpy().tolist() == environment.history[:-1]
    assert steps.option3.isna().all()


def test_planner_uses_the_last_mask():
    task = {"state": ["a", "b", "b"], "action": [0, 0, 1], "next": ["b", "x", "y"]}
    agent = srkit.Agent("model-based", task | {"reward": [0, 5, 1]}, alpha=1, gamma=0.5)
    for step in ("a", 0, 0, "b"), ("b", 0, 5, "x", True), ("b", 1, 1, "y", True):
        agent.learn(*step)
    assert agent.values("a") == {0: 2.5}
    assert agent.act("b", action_mask=[0, 1]) == 1
    assert (agent.values("a"), agent.values("b")) == ({0: 0.5}, {1: 1})
    with pytest.raises(ValueError, match="allows no action in the state 'b'"):
        agent.act("b", action_mask=[0, 0])
    with pytest.raises(ValueError, match="has length 3, and the world has 2 actions"):
        agent.act("b", action_mask=[0, 1, 1])


def test_solve_discovers_masks_from_info():
    """Only state 0 is a start, and the masked action of each state has reward 100."""

    class Corridor(TableEnvironment):
        def reset(self, seed=None, options=None):
            super().reset(seed=seed)
            self.state = 0
            return 0, self.get_info()

    table = [
        [[(1, 0, -10, False)], [(1, state + 1, 1, state == 29)], [(1, state, 100, False)]]
        for state in range(30)
    ]
    table.append([[(1, 30, 0, True)]] * 3)
    values = srkit.solve(Corridor(table, [[1, 1, 0]] * 31), policy="optimal", gamma=GAMMA).values()
    assert values == pytest.approx((1 - GAMMA ** np.arange(30, -1, -1)) / (1 - GAMMA))


def test_world_keeps_its_results_through_gymnasium():
    task = {
        "state": [0, 0, 1, 2, 2],
        "action": [0, 2, 1, 0, 1],
        "next": [1, 2, 0, 3, 2],
        "reward": [-1, -2, -1, 5, 1],
        "terminated": [False, False, False, True, True],
    }
    world = srkit.World(task)
    assert world.to_frame().terminated.tolist() == task["terminated"]
    options = {"agent": AGENTS, "episodes": 30, "runs": 2, "seed": 1}
    actual, expected = (srkit.run(source, **options) for source in (world.to_gymnasium(), world))
    assert actual.episodes.equals(expected.episodes)
    assert actual.values.query("state < 3").value.tolist() == expected.values.value.tolist()


SPACES = [
    spaces.Discrete(3, start=1),
    spaces.Dict({"b": spaces.Discrete(2, start=-1), "a": spaces.MultiBinary(1)}),
    spaces.MultiBinary([2, 1]),
    spaces.Box(np.array([-1, 3]), np.array([0, 4]), dtype=np.int16),
    spaces.Box(0, 2, shape=(), dtype=np.uint8),
    spaces.Tuple([spaces.Discrete(2), spaces.Tuple([spaces.MultiDiscrete([2])])]),
    spaces.MultiDiscrete([[2], [2]], start=[[5], [0]]),
]


class MatchingEnvironment(gymnasium.Env):
    """The reward is 1 for the action that equals the observation."""

    def __init__(self, space):
        self.observation_space = self.action_space = space

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.observation_space.seed(seed)
        self.observation = self.observation_space.sample()
        return self.observation, {}

    def step(self, action):
        space = self.action_space
        assert space.contains(action)
        if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary | spaces.Box):
            assert (action.dtype, action.shape) == (space.dtype, space.shape)
        is_match = (spaces.flatten(space, action) == spaces.flatten(space, self.observation)).all()
        return self.observation, is_match, True, False, {}


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_every_finite_space_works_for_observations_and_actions(space):
    environment = MatchingEnvironment(space)
    phases = [{"episodes": 300, "epsilon": 1}, {"episodes": 20, "epsilon": 0}]
    episodes = srkit.run(environment, phases=phases, runs=1, seed=1).episodes
    assert episodes.query("phase == 2").reward.tolist() == [1] * 20

    agent = srkit.Agent("q-learning", environment, alpha=1, epsilon=1, seed=1)
    for _ in range(200):
        state = environment.reset()[0]
        action = agent.act(state)
        next_state, reward, terminated, *_ = environment.step(action)
        agent.learn(state, action, reward, next_state, terminated)
    assert agent.to_frame().query("value == 1").state.tolist() == agent.states


@pytest.mark.parametrize(
    ("space", "mask", "expected"),
    [
        (spaces.Discrete(3, start=1), [0, 1, 1], {2, 3}),
        (spaces.MultiDiscrete([2, 3]), ([0, 1], [1, 0, 1]), {(1, 0), (1, 2)}),
        (spaces.MultiBinary(3), [1, 2, 0], {(1, 0, 0), (1, 1, 0)}),
        (
            spaces.Dict(a=spaces.Discrete(2), b=spaces.Discrete(2)),
            {"b": [1, 0], "a": [1, 1]},
            {(0, 0), (1, 0)},
        ),
    ],
    ids=str,
)
def test_mask_format_matches_space_sample(space, mask, expected):
    environment = MatchingEnvironment(space)
    agent, state = srkit.Agent("sr-q", environment), environment.reset(seed=1)[0]
    agent.act(state, mask)
    assert agent.values(state).keys() == expected
    with pytest.raises(ValueError, match="does not fit the space"):
        agent.act(state, [1] * 7)


@pytest.mark.parametrize(
    "attribute",
    [0.3, "high", np.eye(2), np.ones((2, 2, 2)), {"slip": 0.1}, {0: {0: [(1, 7, 0, True)]}}, {}],
    ids=repr,
)
def test_attribute_p_is_ignored_unless_it_is_a_transition_table(attribute):
    environment = MatchingEnvironment(spaces.Discrete(2))
    expected = srkit.run(environment, runs=1, seed=1).values
    environment.P = attribute
    assert srkit.run(environment, runs=1, seed=1).values.equals(expected)
    with pytest.raises(ValueError, match="`P` is not a table"):
        srkit.solve(environment)


def test_table_may_start_at_one():
    environment = MatchingEnvironment(spaces.Discrete(2, start=1))
    environment.P = {1: {1: [(1, 1, 0, False)], 2: [(1, 2, 3, True)]}, 2: {1: [(1, 2, 0, True)]}}
    environment.initial_state_distrib = [1, 0]
    sr = srkit.solve(environment, policy="optimal")
    assert (sr.states, sr.values().tolist()) == ([1, 2], [3, 0])


def test_environment_that_cannot_be_stepped_is_solved():
    class TableOnly(TableEnvironment):
        step = gymnasium.Env.step

    environment = TableOnly([[[(1, 1, 2, False)]], [[(1, 1, 1, False)]]])
    environment.reset = lambda seed=None: (0, {})
    assert srkit.solve(environment, gamma=0.5).values() == pytest.approx([3, 2])


def test_unbounded_space_is_rejected():
    with pytest.raises(ValueError, match="over 10,000,000 observations"):
        srkit.run(MatchingEnvironment(spaces.Box(-np.inf, np.inf, (1,), np.int64)))
