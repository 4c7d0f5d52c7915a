"""Runs: their phases, tables, files and validation."""

import json
import pickle
from pathlib import Path

import pandas as pd
import pytest

import srkit

PHASES = """
[[phase]]
name = "open"
episodes = 30

[[phase]]
name = "blocked"
episodes = 30
walls = "A"
rewards = { 1 = 5 }

[[phase]]
episodes = 3
start = ["r2c3", "B"]
max_steps = 1
"""


def test_cli_run_matches_python(command):
    Path("phases.toml").write_text(PHASES)
    cli_table = command.read_table(
        "run tolman-detour --agent sr-q,hybrid --phases phases.toml --seed 1"
    )
    phases = [
        {"name": "open", "episodes": 30},
        {"name": "blocked", "episodes": 30, "walls": "A", "rewards": {1: 5}},
        {"episodes": 3, "start": ["r2c3", "B"], "max_steps": 1},
    ]
    runs = srkit.run("tolman-detour", agent=["sr-q", "hybrid"], phases=phases, seed=1, threads=1)
    assert cli_table.equals(runs.episodes.astype({"phase": str}))


def test_phase_changes_to_walls_rewards_and_starts_persist():
    Path("phases.toml").write_text(PHASES)
    runs = srkit.run("tolman-detour", agent="dyna-q", phases="phases.toml", log=True, seed=1)
    open_steps, blocked_steps, last_phase_steps = (
        rows for _, rows in runs.steps.groupby("phase", sort=False)
    )
    assert [(rows.next == "r5c3").any() for rows in (open_steps, blocked_steps)] == [True, False]
    assert [rows.reward.max() for rows in (open_steps, blocked_steps, last_phase_steps)] == [
        1,
        5,
        5,
    ]
    assert set(last_phase_steps.state) == {"r2c3", "r3c3"}
    assert set(last_phase_steps.episode) == {61, 62, 63}
    assert set(last_phase_steps.step) == {1}


def test_phase_can_remove_a_wall_or_replace_the_world():
    Path("study").mkdir()
    Path("study/later.txt").write_text("1..\n..S")
    Path("study/phases.toml").write_text(
        '[[phase]]\n[[phase]]\nopen = "r1c2"\nsteps = 3000\nepsilon = 1\n'
        '[[phase]]\n[[phase]]\nworld = "later.txt"\n'
    )
    options = {"agent": "model-based", "epsilon": 0, "runs": 1, "seed": 1, "episodes": 30}
    episodes = srkit.run("S#1\n...", phases="study/phases.toml", **options).episodes
    last_episodes = episodes.groupby("phase").last()
    assert last_episodes.steps[[1, 3, 4]].tolist() == [4, 2, 3]
    assert last_episodes.end[4] == "r1c1"


def test_step_limit_is_exact_and_a_test_phase_does_not_learn():
    phases = [{"steps": 777}, {"episodes": 5, "learn": False}]
    runs = srkit.run("t-maze", phases=phases, runs=3, seed=1)
    assert runs.episodes.query("phase == 1").groupby("run").steps.sum().tolist() == [777] * 3
    training_values, test_values = (rows.value.tolist() for _, rows in runs.values.groupby("phase"))
    assert training_values == test_values


def test_step_log_aggregates_to_the_episode_table():
    runs = srkit.run("two-rooms", agent="sarsa,sr-td", episodes=9, max_steps=300, log=True, seed=1)
    episode_groups = runs.steps.groupby(["agent", "run", "episode"], sort=False)
    assert episode_groups.step.max().tolist() == runs.episodes.steps.tolist()
    assert episode_groups.reward.sum().tolist() == runs.episodes.reward.tolist()
    assert episode_groups.next.last().tolist() == runs.episodes.end.tolist()
    assert (runs.episodes.terminated == (runs.episodes.end == "r6c12")).all()
    assert set(runs.episodes.terminated) == {0, 1}
    assert set(runs.successor.agent) == {"sr-td"}


def test_generated_seed_reproduces_runs_for_any_run_count():
    runs = srkit.run("two-step", runs=2, log=True)
    extended_runs = srkit.run("two-step", runs=5, seed=runs.seed)
    assert extended_runs.episodes.query("run <= 2").equals(runs.episodes)
    assert f"seed {runs.seed}" in repr(runs)
    assert pickle.loads(pickle.dumps(runs)).steps.equals(runs.steps)


@pytest.mark.parametrize("world", ["t-maze", "two-step"])
def test_output_directory_holds_every_result_and_no_stale_files(command, world):
    command(f"run {world} --seed 1 --log -o out/ --plot values.svg --kind values")
    runs = srkit.run(world, seed=1, log=True)
    for name in "episodes", "values", "successor", "steps":
        saved_table = pd.read_csv(f"out/{name}.csv")
        pd.testing.assert_frame_equal(saved_table, getattr(runs, name), check_dtype=False)
    for name in "curves", "values", "successor":
        runs.plot("own.png", kind=name)
        assert Path("own.png").read_bytes() == Path(f"out/{name}.png").read_bytes()
    assert Path("values.svg").read_text() == runs.plot(kind="values").svg
    record = json.loads(Path("out/run.json").read_text())
    assert (record["seed"], record["settings"]["gamma"]) == (1, 0.9)

    srkit.run(world, agent="sarsa").save("out")
    expected_files = ["curves.png", "episodes.csv", "run.json", "values.csv", "values.png"]
    assert {path.name for path in Path("out").iterdir()} == {
        *expected_files,
        ".srkit-lock",
        "srkit-manifest.json",
    }


def test_foreign_file_in_the_output_directory_is_not_overwritten(command):
    Path("values.csv").write_text("mine")
    assert 'would replace "values.csv"' in command.run("run t-maze -o .").stderr
    assert Path("values.csv").read_text() == "mine"


@pytest.mark.parametrize("maze", ["S..G\n....", "S#1\n.#."])
def test_maze_without_a_reachable_reward_warns(maze):
    with pytest.warns(UserWarning, match="No reward or terminal state is reachable"):
        srkit.run(maze, episodes=1)


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("--agent sr-dina", 'did you mean "sr-dyna"?'),
        ("--agent sr-q,sr-q", "lists sr-q twice"),
        ("--alpha 0", "`--alpha` must be above 0"),
        ("--gamma 1.5", "`--gamma` must be from 0 to 1"),
        ("--epsilon nan", "`--epsilon` must be from 0 to 1"),
        ("--epsilon 0.1 --beta 1", "not both"),
        ("--slip 2", "`--slip` must be from 0 to 1"),
        ("--lambda 0.5", "`--lambda` applies only to td, q-learning, sarsa and dyna-q"),
        ("--agent model-based --gamma 1", "`--gamma` must be at most 0.9999"),
        ("--agent dyna-q --replay prioritised", "which dyna-q lacks"),
        ("--agent hybrid --mix sr-q", "`--mix` takes two agents"),
        ("--runs 0", "`--runs` must be from 1"),
        ("--episodes 0", "must be at least 1"),
        ("-o out.npz", "only a table"),
        ("--agent sarsa --plot sr.png --kind successor", "none of these agents has an SR"),
    ],
)
def test_invalid_run_options_exit_with_a_usage_error(command, command_line, message):
    process = command.run(f"run t-maze {command_line}")
    assert (process.returncode, process.stdout) == (2, "")
    assert message in process.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[phase]]\nepisods = 3", "line 2, column 1"),
        ("[[phase]]\nepisodes = -3", "line 2, column 12"),
        ("episodes = 3", "expected `phase`"),
        ('[[phase]]\n[[phase]]\nwalls = "Z"', 'phases.toml, phase 2: the maze has no cell "Z"'),
        ('[[phase]]\nwalls = "S"', 'phase 1: the start "r5c4" is a wall'),
        ("[[phase]]\nrewards = { r5c1 = 1 }", 'the cell "r5c1" is a wall'),
        ("[[phase]]\nrewards = { 1 = nan }", 'the reward of "1" must be a finite number'),
        ("[[phase]]\nepsilon = 2", "phase 1: epsilon must be from 0 to 1"),
        ("[[phase]]\nstart = []", "start must name at least one state"),
        ("[[phase]]\nrest = 9", "rest applies only to dyna-q and sr-dyna"),
        ('[[phase]]\nworld = "two-step"', "a later world must be a maze of 5×7 cells"),
        ('[[phase]]\nname = "a"\n[[phase]]\nname = "a"', 'an earlier phase is also called "a"'),
    ],
)
def test_invalid_phase_is_rejected_with_its_location(text, message):
    Path("phases.toml").write_text(text)
    with pytest.raises(ValueError, match=message):
        srkit.run("t-maze", phases="phases.toml")


def test_misspelled_phase_field_is_rejected():
    with pytest.raises(ValueError, match='no field "reward"; did you mean "rewards"'):
        srkit.run("t-maze", phases=[{"reward": {1: 0}}])


@pytest.mark.parametrize(
    ("world", "options", "message"),
    [
        ("t-maze", {"episodes": 10**12}, "the episodes and values of 20 runs"),
        (
            "\n".join(["S1" + "." * 998] * 1000),
            {"runs": 1},
            "the SRs of sr-q in a world of 1,000,000",
        ),
    ],
    ids=["long", "wide"],
)
def test_run_that_exceeds_memory_is_rejected(world, options, message):
    with pytest.raises(MemoryError, match=message):
        srkit.run(world, **options)


def test_run_json_keeps_the_released_format(command, project):
    options = "--agent model-based --known-map --beta 5 --alpha 0.3 --episodes 30 --runs 2"
    command(f"run two-step {options} --seed 1 --log -o out/")
    fixture_directory = project / "python/tests/data/b467440/run"
    actual, expected = (
        json.loads((path / "run.json").read_text()) for path in (Path("out"), fixture_directory)
    )
    assert actual == expected | {"srkit_version": actual["srkit_version"]}
    pd.testing.assert_frame_equal(
        pd.read_csv("out/steps.csv"), pd.read_csv(fixture_directory / "steps.csv")
    )
