"""Each input type of a graph, through `solve` and `walk`."""

from collections import Counter
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from reference_sr import assert_close, solve_sr
from scipy import sparse

import srkit

WEIGHTS = np.array([[0, 2, 1, 0], [0, 1, 0, 3], [5, 0, 0, 0], [0, 0, 0, 0]])
EDGES = [(a, b, WEIGHTS[a, b].item()) for a, b in np.argwhere(WEIGHTS).tolist()]
COLUMNS = ["from", "to", "weight"]


@pytest.mark.parametrize(
    "graph",
    [
        WEIGHTS,
        np.asfortranarray(WEIGHTS),
        WEIGHTS.tolist(),
        sparse.csr_matrix(WEIGHTS),
        sparse.coo_array(WEIGHTS),
        nx.DiGraph(WEIGHTS),
        nx.from_numpy_array(WEIGHTS, parallel_edges=True, create_using=nx.MultiDiGraph),
        EDGES,
        pd.DataFrame(EDGES, columns=COLUMNS),
        pl.DataFrame(EDGES, schema=COLUMNS, orient="row"),
        pd.DataFrame(WEIGHTS).iloc[::-1],
    ],
    ids=lambda graph: type(graph).__name__,
)
def test_all_graph_input_types_give_the_same_sr(graph):
    assert_close(srkit.solve(graph, directed=True).matrix, solve_sr(WEIGHTS))


@pytest.mark.parametrize(
    ("name", "network"),
    [
        ("karate", nx.karate_club_graph()),
        ("path:6", nx.path_graph(6)),
        ("ring:7", nx.cycle_graph(7)),
        ("grid:3x4", nx.grid_2d_graph(3, 4)),
        ("lattice:3x5", nx.grid_2d_graph(3, 5, periodic=True)),
        ("tree:3", nx.balanced_tree(2, 3)),
        ("tree:2x3", nx.balanced_tree(3, 2)),
    ],
)
def test_built_in_graphs_match_networkx(name, network):
    weights = nx.to_numpy_array(network, sorted(network), weight=None)
    assert_close(srkit.solve(name).matrix, solve_sr(weights))


def create_transition_graph(graph):
    return nx.Graph(srkit.solve(graph, gamma=0, count="next").matrix)


def test_community_graph_has_three_groups_and_degree_four():
    network = create_transition_graph("community")
    assert {degree for _, degree in network.degree} == {4}
    assert sorted(edge for edge in network.edges if edge[0] // 5 != edge[1] // 5) == [
        (0, 14),
        (4, 5),
        (9, 10),
    ]


def test_four_rooms_splits_into_four_components_without_its_doorways():
    network = create_transition_graph("four-rooms")
    network.remove_nodes_from(
        [state for state, count in nx.square_clustering(network).items() if not count]
    )
    assert sorted(map(len, nx.connected_components(network))) == [20, 25, 25, 30]


def test_maze_connects_adjacent_open_cells(command):
    Path("maze.txt").write_text("#S.\n#.#\n")
    Path("rewards.csv").write_text("state,reward\nr2c2,2\n")
    table = command.read_table("solve maze.txt --gamma 0.5 --reward rewards.csv")
    assert list(table.state) == ["r1c2", "r1c3", "r2c2"]
    assert_close(table.value, solve_sr([[0, 1, 1], [1, 0, 0], [1, 0, 0]], 0.5) @ [0, 0, 2])


def test_networkx_graph_is_weighted_by_any_attribute():
    network = nx.Graph([(0, 1, {"calls": 3, "weight": 9}), (1, 2, {"calls": 0.5}), (2, 0)])
    expected = solve_sr(nx.to_numpy_array(network, weight="calls"))
    assert_close(srkit.solve(network, weight="calls").matrix, expected)
    assert srkit.solve(network).summary.endswith('(weighted by "weight", leaving out "calls")')
    with pytest.raises(ValueError, match='edge attributes, not "cals"'):
        srkit.walk(network, weight="cals")


def test_networkx_graph_keeps_its_nodes():
    network = nx.grid_2d_graph(2, 2)
    sr = srkit.solve(network)
    assert sr.states == list(network)
    assert_close(sr.row((1, 0)), solve_sr(nx.to_numpy_array(network))[2])


@pytest.mark.parametrize(
    "reward",
    [
        {"d": 4, "b": -1},
        [0, -1, 0, 4],
        pd.Series({"d": 4, "b": -1}),
        pl.DataFrame({"state": ["d", "b"], "reward": [4, -1]}),
    ],
    ids=lambda reward: type(reward).__name__,
)
def test_all_reward_input_types_give_the_same_values(reward):
    actual = srkit.solve(WEIGHTS, states=["a", "b", "c", "d"]).values(reward)
    assert_close(actual, solve_sr(WEIGHTS) @ [0, -1, 0, 4])


def test_cli_selects_rows_columns_and_terminal_states(command):
    pd.DataFrame(EDGES, columns=COLUMNS).to_csv("edges.csv", index=False)
    expected = 0.1 * solve_sr(WEIGHTS * [[1], [0], [1], [1]])
    command_line = "solve edges.csv --directed --terminal 1 --probability"
    assert_close(
        command.read_table(command_line, "--rows", "2,0").successor_value, expected[[2, 0]].ravel()
    )
    assert_close(command.read_table(command_line, "--columns", "1").successor_value, expected[:, 1])


def test_seeded_walk_matches_the_committed_example(command, project):
    expected = (project / "examples/karate_walk.csv").read_text()
    assert command("walk karate --steps 5000 --seed 1").stdout == expected


def test_generated_seed_is_reported(command):
    first_process = command("walk karate")
    assert (
        command("walk karate --seed", first_process.stderr.split()[-1]).stdout
        == first_process.stdout
    )


def test_each_pass_of_shuffled_edges_holds_every_edge_once():
    table = srkit.walk("karate", shuffle_edges=3, seed=1).to_frame()
    edges = Counter(frozenset((a + 1, b + 1)) for a, b in nx.karate_club_graph().edges)
    passes = [
        list(map(frozenset, pass_edges[["from", "to"]].to_numpy()))
        for _, pass_edges in table.groupby("pass")
    ]
    assert [Counter(pass_edges) for pass_edges in passes] == [edges] * 3
    assert passes[0] != passes[1]


def test_learning_from_a_long_walk_approaches_the_exact_sr():
    learned_sr = srkit.learn(
        srkit.walk("community", steps=2_000_000, seed=1), alpha=1e-3, gamma=0.7
    )
    assert_close(learned_sr.matrix, srkit.solve("community", gamma=0.7).matrix, 0.05)


@pytest.mark.parametrize("gamma", [0.5, 0.99])
def test_iterative_solver_matches_sparse_lu_on_a_large_grid(gamma):
    rng, node_count = np.random.default_rng(1), 160 * 160
    edges = sparse.triu(
        nx.to_scipy_sparse_array(nx.grid_2d_graph(160, 160), dtype=float), format="csr"
    )
    edges.data = rng.uniform(0.5, 2, edges.nnz)
    weights, rewards = edges + edges.T, rng.normal(size=node_count)
    row_scales = (np.arange(node_count) != 7) / weights.sum(axis=1)
    system = sparse.eye_array(node_count) - gamma * sparse.diags_array(row_scales) @ weights
    factors = sparse.linalg.splu(system.tocsc())
    assert_close(
        srkit.solve(weights, gamma=gamma, terminal=7).values(rewards), factors.solve(rewards), 1e-9
    )
    row = factors.solve(1.0 * (np.arange(node_count) == 9), trans="T")
    assert_close(srkit.solve(weights, gamma=gamma, terminal=7).row(9), row, 1e-9)
