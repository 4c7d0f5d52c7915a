"""Every supported file dialect gives the same result, and written files round-trip."""

import gzip
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reference_sr import assert_close, learn_td_sr, solve_sr

import srkit

STATES = ["café", "gare", "école"]
SEQUENCE = [0, 1, 2, 1, 0, 2, 2, 0]
WEIGHTS = [[0, 1.5, 0.25], [1.5, 0, 2], [0.25, 2, 0]]
EDGES = [("café", "gare", 1.5), ("café", "école", 0.25), ("gare", "école", 2)]

# For each kind of file: its table, the function that reads it, and the expected result.
KINDS = {
    "sequence": (
        pd.DataFrame({"state": [STATES[index] for index in SEQUENCE]}),
        lambda path: srkit.learn(path),
        learn_td_sr([SEQUENCE], 3),
    ),
    "trials": (
        pd.DataFrame(
            {"state": [STATES[index] for index in SEQUENCE], "rt": np.linspace(0.5, 4, 8)}
        ),
        lambda path: srkit.learn(path, state="state"),
        learn_td_sr([SEQUENCE], 3),
    ),
    "edges": (
        pd.DataFrame(EDGES, columns=["from", "to", "weight"]),
        lambda path: srkit.solve(path),
        solve_sr(WEIGHTS),
    ),
    "rewards": (
        pd.DataFrame({"state": STATES[::-1], "reward": [0.5, -1.25, 3]}),
        lambda path: srkit.solve(EDGES).values(path),
        solve_sr(WEIGHTS) @ [3, -1.25, 0.5],
    ),
}


def format_csv(table, **options):
    return table.to_csv(**{"index": False, "lineterminator": "\n", **options})


def format_with_row_names(table, **options):
    return format_csv(table.set_axis(range(1, len(table) + 1)), index=True, quoting=2, **options)


WRITERS = {
    "clean": format_csv,
    "semicolons": lambda table: format_csv(table, sep=";"),
    "tabs": lambda table: format_csv(table, sep="\t"),
    "bars": lambda table: format_csv(table, sep="|"),
    "decimal comma": lambda table: format_csv(table, sep=";", decimal=","),
    "quoted decimal comma": lambda table: format_csv(table, decimal=","),
    "byte-order mark": lambda table: format_csv(table).encode("utf-8-sig"),
    "utf-16": lambda table: format_csv(table, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "windows-1252": lambda table: format_csv(table).encode("cp1252"),
    "crlf": lambda table: format_csv(table, lineterminator="\r\n"),
    "no last newline": lambda table: format_csv(table).rstrip(),
    "blank rows": lambda table: format_csv(table, lineterminator="\n\n"),
    "title": lambda table: "Pilot study, day 2\n\n" + format_csv(table),
    "spaces": lambda table: format_csv(table).replace(",", " , ").replace("\n", "  \n"),
    "upper-case header": lambda table: format_csv(table.rename(columns=str.upper)),
    "R's write.csv": format_with_row_names,
    "R's write.table": lambda table: format_with_row_names(table, sep=" ", index_label=False),
    "pandas' index": lambda table: format_csv(table, index=True),
    "gzip": lambda table: gzip.compress(format_csv(table).encode()),
    "xlsx": lambda table: table.to_excel("saved.xlsx", index=False),
    "xlsx with a gap": lambda table: table.to_excel("saved.xlsx", startrow=2, startcol=1),
    "parquet": lambda table: table.to_parquet("saved.parquet"),
}


@pytest.mark.parametrize("dialect", WRITERS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_file_dialect_gives_the_expected_result(kind, dialect):
    table, read_result, expected = KINDS[kind]
    if content := WRITERS[dialect](table):
        Path("saved.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    result = read_result(next(Path().glob("saved.*")))
    assert_close(np.asarray(result), expected)
    assert getattr(result, "states", STATES) == STATES


@pytest.mark.parametrize("missing", ["NA", "NaN", "null", "n/a", ""])
def test_missing_value_breaks_the_sequence_and_integral_floats_equal_integers(missing):
    Path("trials.csv").write_text(f"state,rt\n10,1\n2,1\n{missing},1\n2.0,1\n1,1\n")
    sr = srkit.learn("trials.csv", state="state")
    assert sr.states == [1, 2, 10]
    assert_close(sr.matrix, learn_td_sr([[2, 1], [1, 0]], 3))


@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_labelled_matrix_is_a_graph(case):
    pd.DataFrame(WEIGHTS, STATES, map(case, STATES)).iloc[::-1].to_csv("matrix.csv")
    assert_close(srkit.solve("matrix.csv").matrix, solve_sr(WEIGHTS))


def test_standard_input_is_read(command):
    table = command.read_table("learn -", input="state\n0\n1\n0\n")
    assert_close(table.successor_value, learn_td_sr([[0, 1, 0]], 2).ravel())


def test_long_file_with_quoted_line_breaks_is_read_in_order():
    walk = np.random.default_rng(0).integers(0, 9, 400_000)
    notes = np.array(["", 'said "no",\n3,then\nleft', "fine"])[walk % 3]
    pd.DataFrame({"state": walk, "note": notes}).to_csv("long.csv", index=False)
    actual = srkit.learn("long.csv", state="state", alpha=1e-5)
    assert np.array_equal(actual.matrix, srkit.learn(walk, alpha=1e-5).matrix)


@pytest.mark.parametrize("extension", ["csv", "tsv", "parquet"])
def test_numbers_in_a_table_round_trip_exactly(extension):
    sweep = srkit.solve("grid:15x15", horizon=[3, 7])
    sweep.save(f"sr.{extension}")
    if extension == "parquet":
        table = pd.read_parquet("sr.parquet")
    else:
        separator = "\t" if extension == "tsv" else ","
        table = pd.read_csv(f"sr.{extension}", sep=separator, engine="pyarrow")
    pd.testing.assert_frame_equal(table, sweep.to_frame(), check_exact=True)


def test_formula_labels_are_escaped_and_round_trip():
    labels = ["=1+1", "+a", "-b", "@c", "'=d", 'x,"y"', "two\nlines", "-3"]
    edges = list(zip(labels, labels[1:] + labels[:1], strict=True))
    srkit.walk(edges, directed=True, start="=1+1", steps=8).save("walk.csv")
    escaped_labels = ["'=1+1", "'+a", "'-b", "'@c", "''=d", 'x,"y"', "two\nlines", "-3"]
    assert list(pd.read_csv("walk.csv")["from"]) == escaped_labels
    assert sorted(srkit.learn("walk.csv").states) == sorted(labels)


TABLE = {"s": ["a", "b", "c", "a"] * 2, "who": [1, 2] * 4, "key": ["j"] * 7 + ["f"], "r": range(8)}
RESULTS = {
    "learned": lambda: srkit.learn(SEQUENCE, lambda_=0.5, count="next", probability=True),
    "everything": lambda: srkit.learn(TABLE, by="who", action="key", reward="r", gamma=[0, 0.5]),
    "solved": lambda: srkit.solve(EDGES, gamma=[0.1, 0.5], terminal="gare"),
    "row of a maze": lambda: srkit.solve("four-rooms", rows="r2c2"),
}


@pytest.mark.parametrize("kind", RESULTS)
def test_result_round_trips_through_npz_and_pickle(kind):
    result = RESULTS[kind]()
    result.save("sr.npz")
    for copy in srkit.load("sr.npz"), pickle.loads(pickle.dumps(result)):
        assert (type(copy), repr(copy)) == (type(result), repr(result))
        pd.testing.assert_frame_equal(copy.to_frame(), result.to_frame())
        assert_close(np.asarray(copy), np.asarray(result), 0)


def test_numpy_opens_a_saved_sr():
    srkit.solve(EDGES).save("sr.npz")
    with np.load("sr.npz") as saved:
        assert list(saved["states"]) == STATES
        assert_close(saved["matrix"], solve_sr(WEIGHTS))


def test_file_of_format_1_opens():
    sweep = srkit.load(Path(__file__).parent / "data/format_1.npz")
    assert [(sr.alpha, sr.gamma, sr.lambda_) for sr in sweep] == [(0.1, 0, 0.5), (0.1, 0.5, 0.5)]
    assert sweep.states == STATES
    assert_close(sweep[1].matrix, learn_td_sr([SEQUENCE], 3, gamma=0.5, lambda_=0.5))


def test_newer_format_and_truncated_file_are_rejected():
    with zipfile.ZipFile("later.npz", "w") as archive:
        header = '{"kind": "successor", "format_version": 99, "srkit_version": "9.0.0"}'
        archive.writestr("srkit.json", header)
    with pytest.raises(ValueError, match=r"srkit 9\.0\.0 saved this.*upgrade"):
        srkit.load("later.npz")
    srkit.solve("karate").save("sr.npz")
    Path("cut.npz").write_bytes(Path("sr.npz").read_bytes()[:-200])
    with pytest.raises(ValueError, match="corrupt"):
        srkit.load("cut.npz")


@pytest.mark.parametrize("rows", ["1;622\n2;1.082\n3;700\n", "1,5;2\n2;1.082\n3;1.100\n"])
def test_ambiguous_thousands_separator_is_rejected(rows):
    Path("table.csv").write_text("x;y\n" + rows)
    with pytest.raises(ValueError, match=r'row 3, column "y": the point .* or thousands'):
        srkit.fit("table.csv", "y ~ x")


def test_three_decimal_digits_are_read_in_a_semicolon_file():
    Path("table.csv").write_text("state;reward\n1;1.082\n2;2\n")
    assert srkit.solve("path:2", gamma=0).values("table.csv").tolist() == [1.082, 2]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_row_numbers_are_independent_of_line_endings(newline):
    # Row lengths vary, so that chunk boundaries fall at every offset within a row.
    rows = ["state", *(f"s{row % 11}" for row in range(2_000_000))]
    Path("long.csv").write_bytes(newline.join([*rows, ""]).encode())
    assert "blank" not in srkit.learn("long.csv").summary
    Path("long.csv").write_bytes(newline.join([*rows, "odd", ""]).encode())
    with pytest.raises(ValueError, match=r"row 2,?000,?002, "):
        srkit.learn("long.csv", states=rows[1:12])


@pytest.mark.parametrize(("dtype", "large"), [("uint32", 3_000_000_000), ("uint64", 2**63 + 5)])
def test_unsigned_labels_keep_their_values(dtype, large):
    table = pd.DataFrame({"state": np.array([1, large, 1], dtype)})
    table.to_parquet("ids.parquet")
    np.save("ids.npy", table.state.to_numpy())
    for path in "ids.parquet", "ids.npy":
        assert list(map(str, srkit.learn(path).states)) == ["1", str(large)]


def test_missing_file_in_a_path_list_is_not_read_as_a_state():
    Path("a.csv").write_text("state\n1\n2\n")
    with pytest.raises(FileNotFoundError, match=r"typo\.csv"):
        srkit.learn(["a.csv", "typo.csv"])
    assert srkit.learn(["x.txt", "y.txt"]).states == ["x.txt", "y.txt"]


def test_parquet_with_several_row_groups_round_trips():
    sweep = srkit.solve("grid:15x15", gamma=[0, 0.5, 0.7, 0.8, 0.9, 0.95])
    sweep.save("sr.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("sr.parquet"), sweep.to_frame())
