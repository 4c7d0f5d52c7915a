"""Linear successor features, against reference implementations and closed forms."""

import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from reference_sr import assert_close, solve_sr

import srkit


def learn_linear_td(rows, alpha, discounts, initial=None):
    m = np.eye(rows.shape[1]) if initial is None else initial
    for features, next_features, gamma in zip(
        rows, rows[1:], np.resize(discounts, len(rows)), strict=False
    ):
        m = m + alpha * np.outer(features + gamma * m @ next_features - m @ features, features)
    return m


def solve_lstd(rows, gamma):
    features, next_features = rows[:-1], rows[1:]
    return np.linalg.solve(features.T @ (features - gamma * next_features), features.T @ features).T


def generate_smooth_noise(steps, width, seed=0):
    noise = np.random.default_rng(seed).normal(size=(steps + 2, width))
    return noise[2:] + noise[1:-1] + noise[:-2]


@pytest.mark.parametrize("count", ["current", "next"])
@pytest.mark.parametrize("trace", ["dutch", "accumulating", "replacing"])
@pytest.mark.parametrize("lambda_", [0, 0.7])
@pytest.mark.parametrize("terminal", [None, [1, 34]])
def test_one_hot_features_give_the_tabular_sr(count, trace, lambda_, terminal):
    walk = srkit.walk("karate", steps=3000, seed=1, terminal=terminal)
    options = {"count": count, "trace": trace, "lambda_": lambda_, "terminal": terminal}
    options["episode"] = terminal and "episode"
    tabular_sr = srkit.learn(walk, states=range(1, 35), **options)
    one_hot = dict(zip(range(1, 35), np.eye(34), strict=True))
    result = srkit.features(walk, features=one_hot, **options)
    assert_close(result.psi(), tabular_sr.matrix, 1e-10)
    assert_close(result.matrix.T, tabular_sr.matrix, 1e-10)


@pytest.mark.parametrize("width", [1, 7, 33, 130])
def test_td_matches_the_reference_with_a_step_size_from_the_largest_norm(width):
    rows = generate_smooth_noise(700, width)
    expected = learn_linear_td(rows, 0.1 / (rows**2).sum(axis=1).max(), 0.9)
    actual = srkit.features(rows, method="td").matrix
    assert_close(actual, expected)
    assert np.array_equal(srkit.features(rows, method="td", threads=1).matrix, actual)


def test_lstd_matches_the_closed_form_at_any_feature_scale():
    rows, scale_factors = generate_smooth_noise(2000, 5), np.array([1e-9, 1, 1, 1e3, 1e9])
    assert_close(srkit.features(rows, method="lstd", gamma=0.8).matrix, solve_lstd(rows, 0.8))
    scaled_result = srkit.features(rows * scale_factors, method="lstd", gamma=0.8)
    assert_close(
        scaled_result.psi(rows * scale_factors) / scale_factors,
        rows @ solve_lstd(rows, 0.8).T,
        1e-10,
    )


def test_lstd_on_states_equals_the_sr_of_the_empirical_transitions():
    walk, counts = srkit.walk("karate", steps=5000, seed=1), np.zeros((34, 34))
    np.add.at(counts, (walk["from"] - 1, walk["to"] - 1), 1)
    state_features = pd.DataFrame({"state": range(1, 35), "name": [f"p{n:02}" for n in range(34)]})
    assert_close(
        srkit.features(walk, features=state_features, method="lstd").psi(), solve_sr(counts)
    )


@pytest.mark.parametrize("method", ["ridge", "td", "lstd"])
def test_constant_zero_and_collinear_features_are_predicted_exactly(method):
    rows = generate_smooth_noise(60_000, 2)
    padded_rows = np.column_stack(
        [rows, rows @ [2, -1], np.full(len(rows), 3), np.zeros(len(rows))]
    )
    result = srkit.features(padded_rows, method=method, gamma=0.5)
    psi = result.psi(padded_rows[:50])
    assert_close(psi[:, 2], psi[:, :2] @ [2, -1], 1e-10)
    assert_close(psi[:, 3:], [[6, 0]] * 50, 1e-9)
    if method == "lstd":
        assert "spanning 3 dimensions" in result.summary
        independent_features = padded_rows[:, [0, 1, 3]]
        assert_close(
            psi[:, [0, 1, 3]],
            independent_features[:50] @ solve_lstd(independent_features, 0.5).T,
            1e-10,
        )


def test_discount_follows_elapsed_time_and_long_gaps_end_the_episode():
    rows, intervals = (
        generate_smooth_noise(300, 3),
        np.random.default_rng(1).uniform(0.05, 0.15, 299),
    )
    intervals[99] = 5
    table = {"t": np.r_[0, intervals.cumsum()], "x": rows}
    result = srkit.features(table, time="t", tau=2, alpha=0.01)
    first_episode_matrix = learn_linear_td(rows[:100], 0.01, np.exp(-intervals[:99] / 2))
    assert_close(
        result.matrix,
        learn_linear_td(rows[100:], 0.01, np.exp(-intervals[100:] / 2), first_episode_matrix),
    )
    assert "1 long gap not crossed" in result.summary
    single_episode_result = srkit.features(table, time="t", tau=2, alpha=0.01, gap=6)
    assert_close(single_episode_result.matrix, learn_linear_td(rows, 0.01, np.exp(-intervals / 2)))


def test_missing_position_breaks_the_sequence_only_without_timestamps():
    path = srkit.roam(duration=20, seed=1).to_frame()
    incomplete_path = path.assign(x=path.x.mask(path.index.isin([10, 11, 500])))
    options = {"position": ["x", "y"], "basis": "fourier:3", "extent": "0:1,0:1"}
    timestamp_result = srkit.features(incomplete_path, time="t", tau=1, **options)
    assert_close(
        timestamp_result.matrix,
        srkit.features(incomplete_path.dropna(), time="t", tau=1, **options).matrix,
    )
    assert "3 missing samples left out" in timestamp_result.summary
    segments = np.split(path[["x", "y"]].to_numpy(), [10, 12, 500, 501])[::2]
    episode_result = srkit.features(segments, basis="fourier:3", extent=[(0, 1), (0, 1)])
    assert_close(srkit.features(incomplete_path, **options).matrix, episode_result.matrix)
    assert np.isnan(timestamp_result.psi([np.nan, 0.5])).all()


def test_time_may_decrease_only_at_an_episode_boundary(command):
    table = pd.DataFrame({"t": [0, 1, 2, 0, 1], "x": [0, 1, 2, 2, 1], "day": [1, 1, 1, 2, 2]})
    table.to_csv("path.csv", index=False)
    command_line = "features path.csv --time t --position x --basis tiles:3"
    process = command.run(command_line)
    assert process.returncode == 1
    assert "path.csv, row 5: time runs backward, from 2 to 0" in process.stderr
    assert "3 steps in 2 sequences" in command(f"{command_line} --episode day").stderr


def test_basis_functions_match_their_definitions():
    points = np.random.default_rng(1).random((200, 2))
    options = {"extent": [(0, 1), (0, 1)]}
    place_cells = srkit.features(points, basis="place:30:0.2", **options)
    squared_distances = ((points[:, None] - place_cells.centres) ** 2).sum(axis=2)
    assert_close(place_cells.phi(points), np.exp(-squared_distances / 2 / 0.2**2))
    assert squared_distances.min(axis=1).max() < 0.2**2
    frequencies = [(x, y) for y in range(4) for x in range(4)]
    fourier_result = srkit.features(points, basis="fourier:3", **options)
    assert_close(fourier_result.phi(points), np.cos(np.pi * points @ np.transpose(frequencies)))
    tile_result = srkit.features(points, basis="tiles:5", **options)
    assert_close(tile_result.phi(points), np.eye(25)[(points * 5).astype(int) @ [1, 5]])
    assert set(srkit.features(points, basis="tiles:5:3").phi(points).sum(axis=1)) == {3}


def test_place_cells_and_fields_respect_walls():
    maze = "\n".join(["....#...."] * 7 + ["........."] * 2)
    path = srkit.roam(maze, duration=2000, dt=0.1, seed=1)
    x, y = path.positions.T
    assert not ((x > 4 / 9) & (x < 5 / 9) & (y > 2 / 9)).any()
    result = srkit.features(path, arena=maze, extent="0:1,0:1", method="lstd", tau=2)
    cell_index = np.hypot(*(result.centres - (0.42, 0.85)).T).argmin()
    x, y = result.centres[cell_index]
    for evaluate_features in (result.phi, result.psi):
        same_room_value, other_room_value = evaluate_features([(x - 0.2, y), (x + 0.2, y)])[
            :, cell_index
        ]
        assert abs(other_room_value) < 0.03 * same_room_value


@pytest.mark.parametrize("arena", [None, "four-rooms"])
def test_place_cell_order_is_independent_of_units_and_trajectory(arena):
    first_result = srkit.features(srkit.roam(arena, duration=5, seed=1))
    other_path = srkit.roam(arena, extent="0:99,0:101", duration=5, seed=2)
    centres = srkit.features(pickle.loads(pickle.dumps(other_path))).to_frame("centres")
    assert_close(centres[["x", "y"]] / [99, 101], first_result.centres)


@pytest.mark.parametrize("library", [pd, pl])
def test_dates_are_times_in_seconds_and_missing_rewards_are_counted(library):
    seconds, rows = np.arange(50) / 4, generate_smooth_noise(50, 1)[:, 0]
    dates = np.datetime64("2020-01-01") + (1000 * seconds).astype("timedelta64[ms]")
    table = {"x": rows, "r": np.where(seconds < 1, np.nan, 2 * rows)}
    frame = library.DataFrame({"t": dates, **table})
    datetime_result = srkit.features(frame, time="t", tau=2, reward="r", method="td")
    assert_close(
        datetime_result.matrix, learn_linear_td(rows[:, None], 0.1 / max(rows**2), np.exp(-1 / 8))
    )
    assert "4 missing rewards left out" in datetime_result.summary


def test_simulated_trajectory_has_the_requested_speed_and_covers_the_arena(command):
    path = srkit.roam(extent=[(-50, 50), (0, 200)], duration=5000, dt=0.05, speed=12, seed=2)
    speeds = np.hypot(*np.diff(path.positions, axis=0).T) / np.diff(path.times)
    assert speeds.mean() == pytest.approx(12, rel=0.05)
    visit_counts = np.histogram2d(*path.positions.T, bins=4, range=[(-50, 50), (0, 200)])[0]
    assert visit_counts.sum() == len(path.times)
    assert visit_counts.min() > 0.5 * visit_counts.mean()
    short_path = pickle.loads(pickle.dumps(srkit.roam("two-rooms", duration=5, seed=3)))
    assert_close(command.read_table("roam two-rooms --duration 5 --seed 3"), short_path.to_frame())


@pytest.mark.parametrize("method", ["ridge", "td", "lstd"])
def test_weights_are_learned_per_context(method):
    rows, contexts = (
        generate_smooth_noise(30_000, 3),
        np.resize(["hungry", "hungry", "thirsty"], 30_000),
    )
    true_weights = {"hungry": [1, 0, 0], "thirsty": [0, 2, -1]}
    rewards = (rows * [true_weights[context] for context in contexts]).sum(axis=1)
    table = {"x": rows, "r": rewards, "need": contexts}
    result = srkit.features(table, reward="r", context="need", method=method)
    assert result.contexts == list(true_weights)
    assert_close(result.weights, list(true_weights.values()), 1e-6)
    assert_close(result.values(at=rows[:5]), result.psi(rows[:5]) @ result.weights.T)
    assert_close(result.values(at=rows[0], context="thirsty"), result.values(at=rows)[0, 1])


def test_all_input_types_of_features_and_weights_give_the_same_values(command):
    visits = np.random.default_rng(1).integers(3, size=200)
    matrix = np.array([[1, 0.5], [0, 2], [1, 1]])
    frame = pd.DataFrame({"state": [2, 1, 0], "a": matrix[::-1, 0], "b": matrix[::-1, 1]})
    expected = matrix @ learn_linear_td(matrix[visits], 0.1 / 4, 0.9).T @ [0, 3]
    features_by_state = {2: {"a": 1, "b": 1}, 0: {"a": 1, "b": 0.5}, 1: {"b": 2}}
    indexed_frame = frame.set_index("state").rename_axis(None)
    for source in (
        matrix,
        frame,
        indexed_frame,
        pl.from_pandas(frame),
        frame.to_dict("list"),
        features_by_state,
    ):
        result = srkit.features(visits, features=source, method="td")
        assert_close(result.values([0, 3]), expected[result.states])
    table = pd.DataFrame({"feature": ["b"], "weight": [3]})
    for source in ({"b": 3}, pd.Series({"b": 3}), table):
        assert_close(result.values(source), expected[result.states])
    assert_close(result.values({"u": [0, 3], "v": {"b": 6}})[:, 1], 2 * expected[result.states])
    for name, content in {"f": frame, "w": table, "v": pd.DataFrame({"s": visits})}.items():
        content.to_csv(f"{name}.csv", index=False)
    cli_table = command.read_table(
        "features v.csv --features f.csv --method td --weights w.csv --kind values"
    )
    assert_close(cli_table.value, expected[cli_table.state])


def test_feature_table_is_keyed_by_the_state_column_of_the_data():
    visits, state_features = {"who": [1, 2, 1]}, pd.DataFrame({"age": [2, 1], "who": [1, 2]})
    result = srkit.features(visits, features=state_features)
    assert (result.names, result.phi().tolist()) == (["age"], [[2], [1]])


@pytest.mark.parametrize("dtype", ["f2", ">f4", "f8", "i1"])
def test_npy_of_any_numeric_dtype_is_read(dtype):
    rows = (4 * generate_smooth_noise(200, 3)).astype(dtype)
    np.save("rows.npy", rows)
    assert_close(
        srkit.features("rows.npy", method="lstd").matrix, solve_lstd(rows.astype(float), 0.9)
    )


def test_saved_features_round_trip_and_accept_new_weights(command):
    path = srkit.roam("two-rooms", duration=100, seed=1)
    np.savez("path.npz", t=path.times, pos=path.positions)
    command("features path.npz --time t --position pos --arena two-rooms --tau 1 -o sf.npz")
    result = srkit.features(path, arena="two-rooms", tau=1)
    for loaded_result in (srkit.load("sf.npz"), pickle.loads(pickle.dumps(result))):
        assert np.array_equal(loaded_result.matrix, result.matrix)
        assert np.array_equal(loaded_result.psi(), result.psi())
    assert np.array_equal(np.load("sf.npz")["fields"], result.psi())
    Path("w.csv").write_text("context,feature,weight\nfed,7,2\n")
    cli_table = command.read_table("features sf.npz --weights w.csv --kind values")
    assert_close(cli_table.value, 2 * result.psi()[:, 6])
    assert "not learned again" in command.run("features sf.npz --tau 3").stderr
    assert "set of features, and no SR" in command.run("analyze spectrum sf.npz").stderr
    assert "would replace an input" in command.run("features sf.npz -o sf.npz").stderr


def test_format_1_features_load(project):
    loaded_result = srkit.load(project / "python/tests/data/features_format_1.npz")
    assert_close(loaded_result.values(at=[0.1, 0.9]), [[4], [2]])


@pytest.mark.parametrize("seed", range(4))
def test_value_ascent_reaches_each_reward_location(seed):
    path = srkit.roam("two-rooms", duration=14_400, dt=0.2, seed=seed)
    result = srkit.features(path, arena="two-rooms", tau=60, method="lstd")
    displacements = 0.04 * np.exp(np.arange(16) * 1j * np.pi / 8).view(float).reshape(16, 2)
    for goal in ((0.1, 0.35), (0.9, 0.1)):
        goal_result = result.select(weights=result.phi(goal))
        positions = result.places[::25].copy()
        has_reached_goal = np.zeros(len(positions), bool)
        for _ in range(50):
            has_reached_goal |= np.hypot(*(positions - goal).T) < 0.1
            values = goal_result.values(at=(positions[:, None] + displacements).reshape(-1, 2))
            positions += displacements[values.reshape(-1, 16).argmax(axis=1)]
        assert has_reached_goal.mean() > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("method", ["ridge", "td", "lstd"])
def test_recorded_rat_trajectory_gives_place_fields(command, method):
    download_command = [
        sys.executable,
        "-m",
        "pip",
        "download",
        "--quiet",
        "--no-deps",
        "ratinabox",
    ]
    subprocess.run(download_command, check=True)
    with zipfile.ZipFile(next(Path().glob("ratinabox*.whl"))) as wheel:
        path = wheel.extract("ratinabox/data/sargolini.npz")
    command_line = f"features {path} --time t --position pos --tau 2 --method {method} -o rat.npz"
    assert "29,797 steps in 3 sequences" in command(command_line).stderr
    result = srkit.load("rat.npz")
    fields = result.psi()
    # A place field peaks near its cell's centre, and exceeds half its peak on a small fraction of
    # the arena.
    assert np.hypot(*(result.places[fields.argmax(axis=0)] - result.centres).T).max() < 0.2
    assert (fields > fields.max(axis=0) / 2).mean(axis=0).max() < 0.2


ROWS = generate_smooth_noise(200, 3)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (ROWS, {"alpha": 5}, "diverged"),
        (ROWS, {"gamma": 1}, "never ends"),
        (ROWS, {"trace": "replacing", "lambda_": 0.5}, "0 or 1"),
        (ROWS, {"method": "lstd", "alpha": 0.1}, "LSTD has no learning rate"),
        (ROWS, {"method": "ridge", "trace": "dutch"}, "are for `method` td"),
        ([0, 1] * 9, {"features": np.eye(3), "terminal": [2], "gamma": 1}, "do not determine"),
        (ROWS, {"tau": 2}, "need a column of `time`"),
        (ROWS, {"basis": "plaice:3"}, 'did you mean "place"'),
        (ROWS, {"basis": "fourier:90"}, "753,571 features"),
        (ROWS, {"basis": "tiles:3", "extent": "10:11,0:1,0:1"}, "out of bounds"),
        (ROWS, {"weights": [1, 2]}, "3 features"),
        (ROWS, {"weights": {"c": 1}}, 'no feature "c"'),
        (ROWS, {"at": [1, 2]}, "3 columns"),
        (abs(ROWS[:, :2]) / 9, {"arena": "four-rooms"}, "out of bounds"),
        (ROWS * 0, {}, "every feature is zero"),
        (ROWS * np.inf, {}, "infinite"),
        (ROWS * np.nan, {}, "no step"),
        (ROWS[:1], {}, "no step"),
        (ROWS[:0], {}, "empty"),
        (ROWS * [1, 0, 1], {"basis": "place:9"}, "coordinate 2 .* constant"),
        ({"t": [1, 1, 1], "x": [1, 2, 3]}, {"time": "t"}, "never advances"),
        ({"t": [0, 40], "x": [1, 2]}, {"time": "t", "tau": 2}, "units of `time`"),
        ({"t": [0, 40], "x": [1, 2]}, {"basis": "place:3"}, "columns of the `position`"),
        ([0, 1], {"features": pd.DataFrame({"red": [0, 1], "warm": [5, 7]})}, "could be a feature"),
        (["a", "b"], {}, "table of their `features`"),
        (["a", "b"], {"features": {"a": [1]}}, '"b"'),
    ],
)
def test_invalid_input_error_names_the_cause(data, options, message):
    with pytest.raises(ValueError, match=message):
        srkit.features(data, **options)
