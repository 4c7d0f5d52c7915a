"""Transfer of agents across a sequence of tasks."""

import pickle
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from reference_sr import assert_close

import srkit

AGENTS = ["gpi", "sf", "q-learning"]


def compute_group_means(result, kind="tasks", by=("agent", "task"), column="reward"):
    return result.to_frame(kind).groupby(list(by))[column].mean()


def test_each_agent_approaches_the_optimal_reward_rate():
    # From S, the move to the goal has probability 1 − ε + ε/4. Any other action stays in S.
    result = srkit.transfer("S1", tasks=[{1: 2}], steps=4000, epsilon=0.4, seed=1)
    assert_close(compute_group_means(result)[AGENTS] / 4000, [2 * 0.7] * 3, 0.01)


def test_collected_object_is_rewarded_once_per_episode():
    options = {"tasks": [{"a": 1}], "steps": 5000, "max_steps": 50, "epsilon": 0.1, "seed": 1}
    collection_means = compute_group_means(srkit.transfer("..Sa", collect=True, **options))
    assert ((collection_means > 99) & (collection_means <= 100)).all()
    assert (compute_group_means(srkit.transfer("Sa\n##", **options)) > 4500).all()


def test_successor_features_transfer_immediately_to_a_repeated_task():
    maze = "1" + "." * 6 + "S" + "." * 6 + "2"
    left, right = {1: 1, 2: -1}, {1: -1, 2: 1}
    tasks = {"first": left, "other": right, "again": left}
    result = srkit.transfer(maze, tasks=tasks, steps=6000, known_weights=True, seed=1)
    curves = compute_group_means(result, "curves", ["agent", "task", "step"])
    asymptote = curves["q-learning", "first", 6000]
    assert min(curves[agent, "again", 300] for agent in ("gpi", "sf")) > 0.8 * asymptote
    assert curves["q-learning", "again", 300] < 0.2 * asymptote
    reuse_means = compute_group_means(result, column="reused")
    assert reuse_means["gpi", "again"] > 0 == reuse_means["gpi", "first"] == reuse_means["sf"].sum()


def test_sampled_tasks_fix_the_goal_weight_and_reward_by_weights():
    result = srkit.transfer("object-rooms", tasks=50, steps=1, seed=1)
    weights = result.to_frame("weights").groupby("feature").weight.agg(["min", "max"])
    assert_close(weights, [[1, 1], [-1, 1], [-1, 1], [-1, 1]], 0.02)
    single_goal = srkit.transfer("S1", tasks=3, steps=50, runs=2, seed=1)
    table = single_goal.to_frame().merge(single_goal.to_frame("weights"))
    assert_close(table.reward, table.finished * table.weight)


def test_tables_and_environments_are_accepted_at_any_feature_scale():
    environment = gymnasium.make("FrozenLake-v1", is_slippery=False)
    for unit in (1e-6, 1, 1e6):
        features = {15: {"goal": unit}, 5: {"hole": unit}}
        tasks = [{"hole": 1 / unit}, {"goal": 1 / unit, "hole": -1 / unit}]
        result = srkit.transfer(environment, features=features, tasks=tasks, agent="gpi", seed=1)
        assert (compute_group_means(result) > 1000).all()
    terminal_features = srkit.transfer("two-step", steps=10).to_frame("weights").feature
    assert set(terminal_features) == {"A1", "A2", "B1", "B2"}


def test_cli_matches_single_threaded_python(command):
    Path("f.csv").write_text("state,food,water\nr1c1,1,0\nr1c7,0,2\n")
    Path("w.csv").write_text("task,feature,weight\nhungry,food,1\nthirsty,water,1\n")
    options = {"features": "f.csv", "tasks": "w.csv", "steps": 300, "runs": 3, "seed": 1}
    result = pickle.loads(pickle.dumps(srkit.transfer("t-maze", threads=1, **options)))
    flags = " ".join(f"--{name} {value}" for name, value in options.items())
    for kind in result.kinds:
        cli_table = command.read_table(f"transfer t-maze {flags} --kind {kind} --plot {kind}.png")
        pd.testing.assert_frame_equal(cli_table, result.to_frame(kind), check_dtype=False)
    result.save("all.npz")
    assert_close(np.load("all.npz")["reward"].ravel(), result.to_frame("curves").reward)
    assert "would replace an input" in command.run(f"transfer t-maze {flags} -o w.csv").stderr


@pytest.mark.parametrize(
    ("world", "options", "message"),
    [
        ("S..", {}, "no state has a feature"),
        ("S.1", {"tasks": 0}, "at least 1"),
        ("S.1", {"tasks": [{"a": 1}]}, 'no feature "a"'),
        ("S.1", {"tasks": [{1: np.inf}]}, "finite"),
        ("S.1", {"features": {"r9c9": [1]}}, "r9c9"),
        ("S.1", {"agent": "gip"}, "gpi"),
        ("S.1", {"alpha": 0}, "above 0"),
        ("S.1", {"steps": 0}, "from 1"),
        ("S.1", {"start": "r1c3"}, "cannot start in a terminal"),
        ("S" + "a" * 64 + "\n" + "b" * 65, {"collect": True}, "at most 64"),
    ],
)
def test_invalid_input_error_names_the_cause(world, options, message):
    with pytest.raises(ValueError, match=message):
        srkit.transfer(world, **options)
