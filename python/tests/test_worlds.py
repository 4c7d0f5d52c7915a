"""Mazes and tasks: their dynamics, exact SRs and validation."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import reference_agents
from reference_agents import TASK
from reference_sr import assert_close

import srkit


def test_maze_dynamics_include_slip_walls_and_arrival_rewards():
    table = srkit.World("S3\n#.", slip=0.3, step_reward=-1).to_frame()
    right = table.query("state == 'r1c1' and action == 'right'").groupby("next")
    assert right.probability.sum().to_dict() == pytest.approx({"r1c1": 0.3, "r1c2": 0.7})
    assert right.reward.mean().to_dict() == {"r1c1": -1, "r1c2": 2}
    assert "r1c2" not in set(table.state)


def test_transitions_are_sampled_with_the_table_probabilities():
    steps = srkit.run(TASK, epsilon=1, steps=50_000, runs=2, log=True, seed=1).steps
    frequencies = steps.groupby(["state", "action"]).next.value_counts(normalize=True).sort_index()
    expected = TASK.set_index(["state", "action", "next"]).probability.sort_index()
    assert frequencies.tolist() == pytest.approx(expected.tolist(), abs=0.02)
    assert (steps.reward == reference_agents.ARRIVAL_REWARDS[steps.next]).all()


def test_two_step_reward_probabilities_drift_slowly_within_bounds():
    options = {"start": "A1", "episodes": 4000, "runs": 50, "seed": 1}
    rewards = srkit.run("two-step", **options).episodes.reward.to_numpy().reshape(50, -1) - 0.5
    assert set(rewards.ravel()) == {-0.5, 0.5}
    # A probability that is uniform on [0.25, 0.75] has a variance of 1/48.
    assert (rewards[:, 1:] * rewards[:, :-1]).mean() == pytest.approx(1 / 48, abs=0.003)
    assert (rewards[:, 1000:] * rewards[:, :-1000]).mean() == pytest.approx(0, abs=0.003)


def test_sr_and_values_of_a_policy_are_exact(command):
    policy = np.random.default_rng(0).dirichlet([1, 1], reference_agents.STATE_COUNT)
    rows = [(state, action, policy[state, action]) for state in range(4) for action in (0, 1)]
    table = pd.DataFrame(rows, columns=["state", "action", "probability"])
    sr = srkit.solve(TASK, policy=table, gamma=0.7)
    values = (policy * reference_agents.compute_policy_values(policy, 0.7)).sum(1)
    assert sr.matrix == pytest.approx(reference_agents.compute_successor(policy, 0.7), abs=1e-12)
    assert sr.values() == pytest.approx(values, abs=1e-12)
    sr.save("sr.npz")
    assert srkit.load("sr.npz").to_frame().equals(sr.to_frame())

    TASK.to_csv("task.csv", index=False)
    table.to_csv("policy.csv", index=False)
    cli_table = command.read_table("solve task.csv --policy policy.csv --gamma 0.7 --values")
    assert cli_table.value.tolist() == pytest.approx(values, abs=1e-12)


def test_named_and_mapping_policies_match_the_reference():
    optimal_values, world = reference_agents.compute_optimal_values(0.9), srkit.World(TASK)
    assert srkit.solve(world, policy="optimal").values() == pytest.approx(
        optimal_values.max(1), abs=1e-10
    )
    greedy_sr = srkit.solve(world, policy=dict(enumerate(optimal_values.argmax(1)[:4].tolist())))
    assert greedy_sr.values() == pytest.approx(optimal_values.max(1), abs=1e-10)
    assert srkit.solve(world).matrix == pytest.approx(
        reference_agents.compute_successor(np.full((6, 2), 0.5), 0.9)
    )


def test_undiscounted_optimal_values_count_steps_to_the_goal():
    sr = srkit.solve("S...0", policy="optimal", step_reward=-1, gamma=1)
    assert sr.values().tolist() == pytest.approx([-4, -3, -2, -1, 0])
    with pytest.raises(ValueError, match="did not converge"):
        srkit.solve("S...0", policy="optimal", step_reward=1, gamma=1)


def test_task_and_maze_files_are_read_in_any_dialect():
    text = TASK.rename(columns=str.title).to_csv(index=False, sep=";", decimal=",")
    Path("task.csv").write_text("My task\n\n" + text, encoding="utf-16")
    assert srkit.World("task.csv").to_frame().equals(srkit.World(TASK).to_frame())
    Path("maze.txt").write_bytes(b"\xef\xbb\xbf  S.#\r\n  #.1\r\n\r\n")
    assert srkit.World("maze.txt").to_frame().equals(srkit.World("S.#\n#.1").to_frame())
    assert srkit.World("S . #\n# . 1").to_frame().equals(srkit.World("maze.txt").to_frame())


def test_world_round_trips_through_pickle():
    world = srkit.World("two-step")
    world.reset(seed=1)
    assert pickle.loads(pickle.dumps(world)).to_frame().equals(world.to_frame())


HEADER = "state,action,next,probability,reward\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "S..\n..\n..1",
            "world.txt: line 2: this row of the maze is 2 cells wide, but the first is 3",
        ),
        ("...\n..1", "the maze in world.txt: the maze has no start"),
        ("S.?\n..1", 'world.txt: line 1, column 3: a maze cannot hold "?"'),
        ("###\n###", "world.txt: the maze has no floor"),
        (
            HEADER + "a,go,b,1,0\nb,go,a,0.5,0\nb,go,c,0.4,1\n",
            'world.txt, row 3: the probabilities of the action "go" in the state "b" sum to 0.9',
        ),
        (HEADER + "a,go,b,-0.5,0\na,go,c,1.5,0\n", "row 2: a probability must be from 0 to 1"),
        (HEADER + "a,go,b,1,0\nb,go,,1,0\n", 'row 3, column "next": the cell is missing'),
        (HEADER + "a,go,b,1,much\n", 'row 2, column "reward": "much" is not a finite number'),
        ("state,action,next,rewards\na,go,b,1\n", 'did you mean "rewards"?'),
        (HEADER, "there are no rows"),
    ],
)
def test_malformed_world_is_rejected_with_its_location(command, text, message):
    Path("world.txt").write_text(text)
    process = command.run("run world.txt")
    assert process.returncode == 1
    assert message in process.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"policy": {0: 0}}, 'the probabilities in the state "1" sum to 0, not 1'),
        ({"policy": {0: "fly"}}, 'row 1: the state "0" has no action "fly"'),
        ({"policy": "optimal", "gamma": [0.5, 0.9]}, "takes only one"),
        ({"policy": "uniform", "slip": 0.1}, "only to a maze"),
        ({"policy": "uniform", "directed": True}, "for a graph, not a world"),
        ({"values": True}, "need a `policy`"),
    ],
)
def test_invalid_policy_is_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        srkit.solve(TASK, **options)


@pytest.mark.parametrize("name", ["t-maze", "two-rooms", "four-rooms"])
def test_named_maze_without_a_policy_is_its_adjacency_graph(name):
    one_step_sr = srkit.solve(name, gamma=0, count="next")
    coordinates = np.array([state[1:].split("c") for state in one_step_sr.states], int)
    is_adjacent = np.abs(coordinates - coordinates[:, None]).sum(axis=2) == 1
    assert_close(one_step_sr.matrix, is_adjacent / is_adjacent.sum(axis=1, keepdims=True))
    assert srkit.learn(srkit.walk(name, steps=9), graph=name).states == srkit.World(name).states
