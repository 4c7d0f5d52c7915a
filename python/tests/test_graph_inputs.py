"""Every column of a graph is used, reported or rejected, and common graph files are read."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from reference_sr import assert_close, solve_sr
from scipy import sparse

import srkit

WEIGHTS = np.array([[0, 3, 1, 0], [2, 0, 0, 2], [1, 1, 0, 2], [0, 0, 4, 0]]) / 4
EDGES = pd.DataFrame(np.argwhere(WEIGHTS), columns=["from", "to"])
EDGE_WEIGHTS = WEIGHTS[WEIGHTS > 0]


@pytest.mark.parametrize("name", ["probability", "Count", "edge"])
def test_standard_weight_names_are_detected_in_tables_and_networks(name):
    frame = EDGES.assign(**{name: EDGE_WEIGHTS})
    frame.to_csv("edges.csv", index=False)
    network = nx.DiGraph()
    network.add_nodes_from(range(4))
    network.add_weighted_edges_from(frame.itertuples(index=False), name)
    for graph in "edges.csv", frame, network:
        result = srkit.solve(graph, directed=None if name == "probability" else True)
        assert_close(result.matrix, solve_sr(WEIGHTS))


def test_another_numeric_column_is_ambiguous_and_text_is_reported():
    frame = EDGES.assign(strength=EDGE_WEIGHTS)
    for graph in frame, nx.from_pandas_edgelist(frame, "from", "to", True, nx.DiGraph):
        with pytest.raises(ValueError, match=r'could be in "strength".*`weight` none'):
            srkit.walk(graph, directed=True)
    assert_close(srkit.solve(frame, directed=True, weight="strength").matrix, solve_sr(WEIGHTS))
    assert_close(srkit.solve(frame, directed=True, weight="none").matrix, solve_sr(WEIGHTS > 0))
    with pytest.warns(srkit.InputWarning, match='unweighted, leaving out "kind"'):
        srkit.solve(EDGES.assign(kind="door"))
    assert srkit.learn([0, 1], graph=frame).states == [0, 1, 2, 3]


def test_repeats_option_adds_or_deduplicates_edges():
    repeated_edges = EDGES.loc[EDGES.index.repeat((4 * EDGE_WEIGHTS).astype(int))]
    with pytest.raises(ValueError, match=r"listed 3 times.*`repeats` add.*`repeats` once"):
        srkit.solve(repeated_edges, directed=True)
    for repeats, expected in {"add": WEIGHTS, "once": WEIGHTS > 0}.items():
        result = srkit.solve(repeated_edges, directed=True, repeats=repeats)
        assert_close(result.matrix, solve_sr(expected))
    assert_close(srkit.solve(EDGES).matrix, solve_sr((WEIGHTS + WEIGHTS.T) > 0))


def test_multigraph_keys_are_not_weights():
    with pytest.raises(ValueError, match="every weight"):
        srkit.solve(list(nx.MultiGraph([(0, 1), (1, 2)]).edges))


def test_fit_reads_one_graph_per_subject_and_reports_it(command):
    graphs = {"p": WEIGHTS, "q": WEIGHTS.T}
    rows = [
        (subject, *edge, weights[tuple(edge)])
        for subject, weights in graphs.items()
        for edge in np.argwhere(weights)
    ]
    pd.DataFrame(rows, columns=["who", "from", "to", "calls"]).to_csv("graphs.csv", index=False)
    pairs = [(subject, a, b) for subject in graphs for a in range(4) for b in range(4)]
    trials = pd.DataFrame(pairs, columns=["who", "a", "b"]).assign(y=np.arange(32) % 5)
    trials.to_csv("trials.csv", index=False)
    command_line = (
        "fit trials.csv y~sr(a,b,gamma=0.9,count=current) --subject who --graph graphs.csv"
    )
    process = command(
        command_line, *["--directed", "--weight", "calls", "--method", "ml", "-o", "fit/"]
    )
    assert "2 directed graphs, one for each subject" in process.stderr
    assert 'weighted by "calls"' in process.stderr
    expected = [0.1 * solve_sr(weights).ravel() for weights in graphs.values()]
    assert_close(pd.read_csv("fit/trials.csv").sr, np.concatenate(expected))


LABELLED = pd.DataFrame(WEIGHTS, list("abcd"), list("abcd"))
WRITERS = {
    "matrix.npy": lambda path: np.save(path, WEIGHTS),
    "matrix.txt": lambda path: np.savetxt(path, WEIGHTS),
    "commented.txt": lambda path: np.savetxt(path, WEIGHTS, header="weights of a graph"),
    "matrix.csv": lambda path: np.savetxt(path, 4 * WEIGHTS, "%d", ","),
    "csr.npz": lambda path: sparse.save_npz(path, sparse.csr_array(WEIGHTS)),
    "csc.npz": lambda path: sparse.save_npz(path, sparse.csc_matrix(WEIGHTS)),
    "coo.npz": lambda path: sparse.save_npz(path, sparse.coo_array(WEIGHTS)),
    "dia.npz": lambda path: sparse.save_npz(path, sparse.dia_array(WEIGHTS)),
    "labelled.parquet": LABELLED.to_parquet,
    "named_index.parquet": LABELLED.rename_axis("state").to_parquet,
    "no_row_labels.csv": lambda path: LABELLED.to_csv(path, index=False),
    "pandas_default.csv": lambda path: pd.DataFrame(WEIGHTS).to_csv(path, index=False),
    "graph.graphml": lambda path: nx.write_graphml(nx.DiGraph(WEIGHTS), path),
    "weighted.edgelist": lambda path: nx.write_weighted_edgelist(nx.DiGraph(WEIGHTS), path),
}


@pytest.mark.parametrize("path", WRITERS)
def test_common_graph_files_are_read(path):
    WRITERS[path](path)
    assert_close(srkit.solve(path, directed=True).matrix, solve_sr(WEIGHTS))


@pytest.mark.parametrize(
    "text",
    [
        "0 1\n1 2\n2 3\n3 4\n4 0\n",
        "1,2\n2,3\n3,4\n4,5\n5,1\n",
        "v\tw\nw\tx\nx\ty\ny\tz\nz\tv\n",
        "# a ring\nv w {}\nw x {}\nx y {}\ny z {}\nz v {}\n",
    ],
)
def test_edge_list_without_a_header_keeps_its_first_edge(text):
    Path("ring.txt").write_text(text)
    for columns in {}, {"from_": "0", "to": "1"}:
        assert_close(srkit.solve("ring.txt", **columns).matrix, srkit.solve("ring:5").matrix)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("0,1\n1,2\n2,3\n", {}, "could be data or the numbers of the columns"),
        ("1 2 5\n2 3 1\n3 1 2\n", {}, "could be a square matrix or an edge list"),
        ("v,w\nw,x\nx,v\n", {"from_": "v", "to": "w"}, "an edge and not a header"),
        ("XXXXXX\nXS...X\nXXXXXX\n", {}, "walls are drawn with #"),
        ("S.W..\n..W..\n....1\n", {}, "walls are drawn with #"),
        ('<?xml version="1.0"?><gexf/>', {}, "not GraphML"),
    ],
)
def test_ambiguous_graph_is_rejected(text, options, message):
    Path("graph.txt").write_text(text)
    with pytest.raises(ValueError, match=message):
        srkit.solve("graph.txt", **options)


def test_table_of_transition_counts_is_aligned_by_its_labels():
    walk = ["in", "x", "y", "x", "out"]
    result = srkit.solve(
        pd.crosstab(np.array(walk[:-1]), np.array(walk[1:])), gamma=0, count="next"
    )
    assert dict(zip(result.states, result.row("x"), strict=True)) == {
        "in": 0,
        "out": 0.5,
        "x": 0,
        "y": 0.5,
    }


def test_edge_column_of_distinct_integers_is_ambiguous():
    with pytest.raises(ValueError, match=r"weights of the edges could be in .*edge"):
        srkit.solve(EDGES.assign(edge=[1, 2, 4, 5, 6, 9, 10, 11]))


@pytest.mark.parametrize("prefix", ["V", "X"])
def test_matrix_with_the_default_names_of_r_is_read(prefix):
    numbers = range(1, 5)
    pd.DataFrame(WEIGHTS, numbers, [f"{prefix}{number}" for number in numbers]).to_csv("m.csv")
    assert_close(srkit.solve("m.csv").matrix, solve_sr(WEIGHTS))
