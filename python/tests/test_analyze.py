"""Analyses of the SR, against closed forms and NumPy."""

import pickle
from itertools import combinations, product
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from reference_sr import assert_close, solve_sr
from scipy import sparse
from scipy.spatial.distance import pdist, squareform
from scipy.special import logsumexp

import srkit

TWO_ROOMS = "\n".join(["....#....", "....#....", ".........", "....#....", "....#...."])


def create_biased_ring(size=101):
    return 0.66 * np.roll(np.eye(size), 1, axis=1) + 0.34 * np.roll(np.eye(size), -1, axis=1)


def create_grid_with_self_loops(height, width):
    """Return a grid's transition matrix, in which a move into a wall is a self-transition."""

    def create_path_matrix(size):
        return sparse.diags(
            [np.ones(size - 1), [1.0, *[0] * (size - 2), 1], np.ones(size - 1)], [-1, 0, 1]
        )

    return sparse.kronsum(create_path_matrix(width), create_path_matrix(height)).tocsr() / 4


def create_random_weights(seed, size, *, symmetric, density=0.2):
    """Return random edge weights, plus a ring that keeps the graph connected."""
    rng = np.random.default_rng(seed)
    weights = rng.random((size, size)) * (rng.random((size, size)) < density)
    weights += np.roll(np.eye(size), 1, axis=1)
    return weights + weights.T if symmetric else weights


def normalize_rows(weights):
    return weights / weights.sum(axis=1, keepdims=True)


def wrap_as_learned_sr(matrix, **options):
    """Return a learned SR equal to `matrix`, using one update with a negligible learning rate."""
    return srkit.learn([1, 2], states=range(len(matrix)), init=matrix, alpha=1e-300, **options)


def test_fields_skew_against_the_direction_of_travel():
    field = srkit.analyze("fields", create_biased_ring(), gamma=0.9, columns=50).matrix[:, 0]
    assert np.arange(-50, 51) @ field / field.sum() == pytest.approx(-2.8797, abs=5e-5)


def test_fields_are_attenuated_by_walls():
    def compute_field_values(maze):
        actual = srkit.analyze("fields", maze, columns="r1c4")
        return [actual.matrix[actual.rows.index(cell), 0] for cell in ("r1c6", "r1c2")]

    across_wall, same_room = compute_field_values(TWO_ROOMS)
    assert 0 < across_wall < same_room / 10
    assert compute_field_values(TWO_ROOMS.replace(".........", "....#...."))[0] == 0


def test_default_fields_are_12_columns_of_the_sr():
    actual, sr = srkit.analyze("fields", "four-rooms"), srkit.solve("four-rooms")
    assert len(set(actual.columns)) == 12
    assert_close(actual.matrix, np.stack([sr.column(state) for state in actual.columns], axis=1))


@pytest.mark.parametrize(
    ("height", "width", "count"), [(3, 4, 12), (7, 7, 20), (40, 40, 20), (30, 60, 35)]
)
def test_grid_spectrum_matches_the_closed_form(height, width, count):
    p = create_grid_with_self_loops(height, width)
    actual = srkit.analyze("spectrum", p, gamma=0.95, components=count)
    axis_eigenvalues = product(
        *(np.cos(np.pi * np.arange(size) / size) for size in (height, width))
    )
    lambdas = np.sort([(a + b) / 2 for a, b in axis_eigenvalues])[::-1][:count]
    assert_close(actual.transition_eigenvalues, lambdas)
    assert_close(actual.eigenvalues, 1 / (1 - 0.95 * lambdas), 1e-10)
    assert_close(p @ actual.vectors, actual.vectors * lambdas, 1e-9)
    assert_close(actual.vectors.T @ actual.vectors, np.eye(count), 1e-8)


def test_repeated_eigenvalue_has_its_full_multiplicity():
    hypercube_spectrum = srkit.analyze("spectrum", nx.hypercube_graph(10), components=14)
    assert_close(hypercube_spectrum.transition_eigenvalues, [1, *[0.8] * 10, *[0.6] * 3])
    assert np.linalg.matrix_rank(hypercube_spectrum.vectors) == 14


def test_spectrum_is_correct_when_factorization_is_too_expensive():
    cube = srkit.analyze("spectrum", nx.hypercube_graph(13), components=16)
    assert_close(cube.transition_eigenvalues, [1, *[11 / 13] * 13, *[9 / 13] * 2])
    # Two expanders joined by one edge: one slow mode, well separated from the bulk spectrum.
    expanders = nx.disjoint_union(*(nx.random_regular_graph(8, 6000, seed) for seed in (1, 2)))
    expanders.add_edge(0, 6000)
    weights = nx.to_scipy_sparse_array(expanders)
    inverse_sqrt_degrees = sparse.diags_array(weights.sum(axis=1) ** -0.5)
    expected = sparse.linalg.eigsh(
        inverse_sqrt_degrees @ weights @ inverse_sqrt_degrees, 5, which="LA"
    )[0][::-1]
    assert_close(
        srkit.analyze("spectrum", expanders, components=5).transition_eigenvalues, expected
    )


def test_small_spectra_match_closed_forms():
    assert_close(srkit.analyze("spectrum", "path:3", gamma=0.5).eigenvalues, [2, 1, 2 / 3])
    ring_spectrum = srkit.analyze("spectrum", "ring:3", directed=True, gamma=0.5)
    assert_close(ring_spectrum.eigenvalues, [2, 0.71429 + 0.24744j, 0.71429 - 0.24744j], 1e-5)
    assert {"value", "value_imaginary"} < set(ring_spectrum.to_frame())


@pytest.mark.parametrize(
    ("seed", "size", "symmetric", "density"),
    [(seed, *case) for seed, case in enumerate(product((9, 60, 400), (True, False), (0.004, 0.3)))],
)
def test_spectra_agree_with_numpy(seed, size, symmetric, density):
    weights = create_random_weights(seed, size, symmetric=symmetric, density=density)
    p, actual = normalize_rows(weights), srkit.analyze("spectrum", weights, components=7)
    lambdas = actual.transition_eigenvalues
    assert_close(np.abs(1 - lambdas), np.sort(np.abs(1 - np.linalg.eigvals(p)))[:7], 1e-8)
    assert_close(p @ actual.vectors, actual.vectors * lambdas, 1e-7)
    assert np.isrealobj(actual.vectors) or not symmetric
    single_threaded = srkit.analyze("spectrum", weights, components=7, threads=1)
    assert np.array_equal(single_threaded.vectors, actual.vectors)


@pytest.mark.parametrize("count", ["current", "next"])
@pytest.mark.parametrize("analysis", ["spectrum", "first-occupancy", "predecessors", "similarity"])
def test_learned_and_solved_sr_give_the_same_analysis(analysis, count):
    weights = create_random_weights(1, 30, symmetric=analysis == "spectrum")
    solved_sr = srkit.solve(weights, count=count)
    actual, expected = (
        srkit.analyze(analysis, sr)
        for sr in (wrap_as_learned_sr(solved_sr.matrix, count=count), solved_sr)
    )
    for name in ("vectors", "eigenvalues") if analysis == "spectrum" else ("matrix",):
        assert_close(getattr(actual, name), getattr(expected, name), 1e-8)


def test_disconnected_graph_has_one_mode_and_group_per_component():
    graph = nx.disjoint_union_all([nx.cycle_graph(5), nx.complete_graph(4), nx.cycle_graph(6)])
    spectrum = srkit.analyze("spectrum", graph, components=4)
    assert_close(spectrum.transition_eigenvalues, [1, 1, 1, 0.5])
    subgoals = srkit.analyze("subgoals", graph, groups=3)
    assert (subgoals.groups.tolist(), subgoals.doors) == ([1] * 5 + [2] * 4 + [3] * 6, [])
    assert len(subgoals.to_frame("doors")) == 0
    assert_close(srkit.analyze("predecessors", graph).matrix, srkit.solve(graph).matrix)
    with pytest.raises(ValueError, match=r"from 3 to 15, not 2.*3 connected components"):
        srkit.analyze("subgoals", graph, groups=2)


def test_two_rooms_are_cut_at_the_doorway():
    (cut_edge,) = srkit.analyze("subgoals", TWO_ROOMS).doors
    assert "r3c5" in cut_edge


def test_four_rooms_have_one_cut_edge_per_doorway():
    actual = srkit.analyze("subgoals", "four-rooms")
    hallways = ["r4c7", "r7c3", "r8c10", "r11c7"]
    assert len(actual.doors) == actual.groups.max() == 4
    assert [sum(cell in cut_edge for cut_edge in actual.doors) for cell in hallways] == [1] * 4
    assert actual.to_frame().subgoal.sum() == 8


@pytest.mark.parametrize("is_learned", [False, True])
def test_community_graph_is_split_into_three_groups(is_learned):
    walk = srkit.walk("community", steps=100_000, seed=1)
    source = srkit.learn(walk, alpha=0.005, graph="community") if is_learned else "community"
    actual = srkit.analyze("subgoals", source)
    assert actual.groups.tolist() == [1] * 5 + [2] * 5 + [3] * 5
    assert sorted(actual.doors) == [(1, 15), (5, 6), (10, 11)]


def test_cut_threshold_minimizes_the_normalized_cut():
    graph = nx.lollipop_graph(8, 31)
    actual = srkit.analyze("subgoals", graph, groups=2)
    cut_sizes = [nx.normalized_cut_size(graph, range(size)) for size in range(1, 39)]
    assert actual.to_frame("doors").normalised_cut.item() == pytest.approx(min(cut_sizes))
    fiedler_vector = srkit.analyze("spectrum", graph, components=2).vectors[:, 1]
    assert (actual.groups == 1).sum() == np.argmin(cut_sizes) + 1 != (fiedler_vector > 0).sum()


def test_rows_correlate_within_communities():
    correlations = 1 - srkit.analyze("similarity", "community", gamma=0.9).matrix
    pairs = [(a // 5 == b // 5, correlations[a, b]) for a, b in combinations(range(15), 2)]
    within_correlations, between_correlations = (
        [r for is_same_community, r in pairs if is_same_community == is_within]
        for is_within in (True, False)
    )
    assert (len(within_correlations), len(between_correlations)) == (30, 75)
    assert [np.mean(within_correlations), np.mean(between_correlations)] == pytest.approx(
        [0.777, -0.411], abs=5e-4
    )


@pytest.mark.parametrize("metric", ["correlation", "cosine", "euclidean"])
@pytest.mark.parametrize(
    ("rows", "columns"), [(None, None), ([7, 2, 9], None), (None, [1, 5, 3]), ([4, 1], [0, 8, 2])]
)
def test_dissimilarities_agree_with_scipy(metric, rows, columns):
    weights = create_random_weights(2, 140, symmetric=False)
    patterns = solve_sr(weights)[rows or slice(None)][:, columns or slice(None)]
    actual = srkit.analyze("similarity", weights, metric=metric, rows=rows, columns=columns)
    assert_close(actual.matrix, squareform(pdist(patterns, metric)), 1e-9)
    assert_close(actual.to_frame("square").set_index("state"), actual.matrix)


def test_embedding_matches_classical_scaling():
    centred_matrix = srkit.solve("karate").matrix - srkit.solve("karate").matrix.mean(axis=0)
    left_vectors, singular_values, _ = np.linalg.svd(centred_matrix)
    actual = srkit.analyze("similarity", "karate", metric="euclidean")
    assert_close(np.abs(actual.embedding), np.abs(left_vectors[:, :2] * singular_values[:2]), 1e-8)
    assert_close(actual.to_frame("embedding")[["x", "y"]], actual.embedding)


def test_first_occupancy_matches_monte_carlo():
    weights, walk_count = create_random_weights(3, 6, symmetric=False), 40_000
    rng, cumulative_probabilities = np.random.default_rng(0), normalize_rows(weights).cumsum(axis=1)
    states, discounts = np.full(walk_count, 2), np.zeros((walk_count, 6))
    for step in range(100):
        discounts[range(walk_count), states] = np.maximum(
            discounts[range(walk_count), states], 0.9**step
        )
        states = (rng.random(walk_count)[:, None] > cumulative_probabilities[states]).sum(axis=1)
    actual = srkit.analyze("first-occupancy", weights, gamma=0.9)
    assert_close(actual.matrix[2], discounts.mean(axis=0), 4 * discounts.std(axis=0).max() / 200)
    assert_close(srkit.analyze("first-occupancy", weights, rows=2).matrix, actual.matrix[[2]])
    assert_close(srkit.analyze("first-occupancy", weights, columns=4).matrix, actual.matrix[:, [4]])


def test_predecessors_are_the_transpose_under_a_uniform_stationary_distribution():
    assert_close(
        srkit.analyze("predecessors", create_biased_ring()).matrix, solve_sr(create_biased_ring()).T
    )


def test_predecessors_are_weighted_by_the_stationary_distribution():
    weights = create_random_weights(4, 25, symmetric=False)
    d = np.linalg.matrix_power(normalize_rows(weights), 4096)[0]
    expected = solve_sr(weights).T * d / d[:, None]
    assert_close(srkit.analyze("predecessors", weights).matrix, expected, 1e-11)
    table = srkit.analyze("predecessors", weights, rows=3).to_frame()
    assert list(table) == ["state", "earlier", "predecessor_value", "gamma"]
    assert_close(table.predecessor_value, expected[3], 1e-11)


def compute_soft_values(p, rewards, is_terminal, lambda_):
    """Return the fixed point of v = r + λ·ln Σ P·exp(v/λ)."""
    values = np.where(is_terminal, rewards, -1e3)
    for _ in range(2000):
        next_values = lambda_ * logsumexp(np.broadcast_to(values / lambda_, p.shape), b=p, axis=1)
        values = np.where(is_terminal, rewards, rewards + next_values)
    return values


@pytest.mark.parametrize("lambda_", [2, 0.3, 0.01])
def test_default_representation_matches_soft_value_iteration_after_replanning(lambda_):
    graph = nx.convert_node_labels_to_integers(nx.grid_2d_graph(3, 12))
    is_terminal = np.isin(range(36), [0, 35])

    def compute_expected(first_reward, last_reward):
        rewards = np.array([first_reward, *[-1] * 34, last_reward])
        return compute_soft_values(
            normalize_rows(nx.to_numpy_array(graph)), rewards, is_terminal, lambda_
        )

    options = {"terminal": [0, 35], "lambda_": lambda_, "step_reward": -1}
    plan = srkit.analyze("default", graph, reward={0: 5, 35: 1}, **options)
    assert_close(plan.values, compute_expected(5, 1), 1e-9)
    assert_close(plan.replan({0: -2, 35: 9}).values, compute_expected(-2, 9), 1e-9)
    barriers = [(1, 2), (14, 13)]
    graph.remove_edges_from(barriers)
    assert_close(plan.replan(barriers=barriers).values, compute_expected(5, 1), 1e-9)


def test_default_matrix_and_its_low_rank_update_match_the_inverse():
    weights = create_random_weights(5, 12, symmetric=True)
    plan = srkit.analyze(
        "default", weights, terminal=11, reward={11: 1}, step_reward=-0.2, lambda_=2
    )
    for barriers in ([], [(3, 4)]):
        for a, b in barriers:
            weights[a, b] = weights[b, a] = 0
        expected = np.linalg.inv(np.exp(0.1) * np.eye(11) - normalize_rows(weights)[:11, :11])
        assert_close(plan.replan(barriers=barriers).matrix, expected)


def test_default_representation_solves_policy_revaluation():
    """The new goal is not on the path that was optimal under the original rewards."""
    edges = [(1, 2), (1, 3), (2, 4), (2, 5), (3, 6), (3, 7)]
    options = {"terminal": [4, 5, 6, 7], "directed": True}
    plan = srkit.analyze("default", edges, reward={5: 15, 7: 30}, **options)

    def get_left_probability(plan):
        return plan.to_frame("policy").set_index(["from", "to"]).probability[1, 2]

    assert get_left_probability(plan) < 1e-6
    assert get_left_probability(plan.replan({4: 45, 5: 15, 7: 30})) > 1 - 1e-6


def test_learned_sr_can_replace_the_default_representation():
    options = {"terminal": [0, 8], "gamma": 0.8}
    weights, reward = create_random_weights(6, 9, symmetric=True), {0: 1, 8: 3}
    learned_sr = wrap_as_learned_sr(srkit.solve(weights, **options).matrix, **options)
    expected = srkit.analyze("default", weights, reward=reward, **options).values
    assert_close(srkit.analyze("default", learned_sr, reward=reward).values, expected)


def test_unreachable_states_have_nan_values_and_are_counted():
    plan = srkit.analyze("default", "path:5", terminal=5, reward={5: 1}, barriers=[(2, 3)])
    assert np.isnan(plan.values).tolist() == [True, True, False, False, False]
    assert "no value for 2 states" in plan.summary


def test_each_sr_of_a_sweep_is_analysed():
    data = {"state": [*"abcabcacb", *"abcbcbcab"], "who": ["x"] * 9 + ["y"] * 9}
    sweep = srkit.learn(data, by="who", gamma=[0.5, 0.9])
    actual = srkit.analyze("similarity", sweep)
    assert_close(actual.matrix, [srkit.analyze("similarity", sr).matrix for sr in sweep])
    table = actual.to_frame().query("who == 'y' and gamma == 0.5")
    assert_close(table.dissimilarity, actual.matrix[2].ravel())
    spectra = srkit.analyze("spectrum", "path:3", gamma=[0, 0.5])
    assert_close(spectra.eigenvalues, [[1, 1, 1], [2, 1, 2 / 3]])


ANALYSES = ["fields", "spectrum", "subgoals", "similarity", "first-occupancy", "predecessors"]


@pytest.mark.parametrize("analysis", [*ANALYSES, "default"])
@pytest.mark.parametrize("graph", ["grid:3x4", "community"])
def test_cli_matches_python_for_every_table_and_figure(command, analysis, graph):
    goal = srkit.solve(graph).states[2]
    Path("reward.csv").write_text(f"state,reward\n{goal},2\n")
    options = {"terminal": goal, "reward": "reward.csv"} if analysis == "default" else {}
    actual = pickle.loads(pickle.dumps(srkit.analyze(analysis, graph, **options)))
    flags = " ".join(f"--{name} {value}" for name, value in options.items())
    for kind in actual.kinds:
        table = command.read_table(
            f"analyze {analysis} {graph} --kind {kind} --plot figure.svg {flags}"
        )
        pd.testing.assert_frame_equal(table, actual.to_frame(kind), check_dtype=False)
        assert Path("figure.svg").read_text() == actual.plot(kind=kind).svg


def test_saved_sr_is_analysed_and_not_overwritten(command):
    command("solve karate --gamma 0.8 -o sr.npz")
    command("analyze spectrum sr.npz --components 3 -o spectrum.npz")
    expected = srkit.analyze("spectrum", "karate", gamma=0.8, components=3)
    with np.load("spectrum.npz") as saved:
        assert_close(saved["vectors"], expected.vectors)
        assert_close(saved["eigenvalues"], expected.eigenvalues)
        assert saved["states"].tolist() == expected.states
    assert "input" in command.run("analyze spectrum sr.npz -o sr.npz").stderr
    assert "do not apply" in command.run("analyze spectrum sr.npz --gamma 0.5").stderr
    assert srkit.load("sr.npz").gamma == 0.8


@pytest.mark.parametrize(
    ("analysis", "graph", "options", "message"),
    [
        ("spectrum", "ring:5", {"components": 6}, "from 1 to 5, not 6"),
        ("spectrum", "ring:5", {"components": 0}, "from 1 to 5, not 0"),
        ("spectrum", "path:30", {"directed": True}, "rounding"),
        ("spectrum", "ring:5", {"groups": 2}, "`groups` is for subgoals, not spectrum"),
        ("spectre", "ring:5", {}, 'did you mean "spectrum"'),
        ("subgoals", "ring:5", {"groups": 6}, "from 1 to 5, not 6"),
        ("similarity", "path:3", {"directed": True, "count": "next"}, 'state "3": .* constant'),
        ("fields", "ring:5", {"columns": [1, 1]}, "listed twice"),
        ("predecessors", "path:4", {"directed": True}, 'the state "4" is transient'),
        ("default", "ring:5", {"reward": {1: 1}}, "needs `terminal`"),
        ("default", "ring:5", {"terminal": 1, "reward": {2: 1}}, '"2" is not terminal'),
        ("default", "ring:5", {"terminal": 1, "reward": {1: 1}, "lambda_": 0}, "above 0"),
        ("default", "ring:5", {"terminal": 1, "reward": {1: 1}, "barriers": [(2, 4)]}, "no edge"),
    ],
)
def test_invalid_analysis_options_are_rejected(analysis, graph, options, message):
    with pytest.raises(ValueError, match=message):
        srkit.analyze(analysis, graph, **options)


@pytest.mark.parametrize("analysis", ANALYSES)
@pytest.mark.parametrize(
    "weights", [[[1]], [[0]], [[0, 0], [0, 0]], [[0, 1], [1, 0]], [[0, 1], [0, 1]]]
)
def test_degenerate_graph_gives_a_finite_result_or_an_error(analysis, weights):
    try:
        actual = srkit.analyze(analysis, np.array(weights))
    except ValueError:
        return
    assert not actual.to_frame().isna().any(axis=None)
    assert actual.plot().svg
