"""Columns are interpreted identically in every file format and frame library, and preserved."""

import datetime
import io
from decimal import Decimal
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reference_sr import assert_close, learn_td_sr, solve_sr

import srkit


def save_frame(frame, path, write):
    write(frame, path)
    return path


CONTAINERS = {
    "csv": lambda frame: save_frame(frame, "t.csv", lambda f, path: f.to_csv(path, index=False)),
    "tsv": lambda frame: save_frame(frame, "t.tsv", lambda f, path: f.to_csv(path, sep="\t")),
    "xlsx": lambda frame: save_frame(
        frame, "t.xlsx", lambda f, path: f.to_excel(path, index=False)
    ),
    "parquet": lambda frame: save_frame(frame, "t.parquet", pd.DataFrame.to_parquet),
    "polars parquet": lambda f: save_frame(
        pl.from_pandas(f), "p.parquet", pl.DataFrame.write_parquet
    ),
    "pandas": lambda frame: frame,
    "pandas with nullable types": lambda frame: frame.convert_dtypes(),
    "pandas with Arrow types": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.from_pandas,
    "lazy polars": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": pa.Table.from_pandas,
    "record batch": pa.RecordBatch.from_pandas,
    "dict": lambda frame: {name: frame[name].tolist() for name in frame},
}
TYPED_CONTAINERS = ["parquet", "pandas", "arrow", "record batch"]


def to_pandas(frame):
    return frame if isinstance(frame, pd.DataFrame) else frame.to_pandas()


def create_random_table(seed, row_count=60):
    generator = np.random.default_rng(seed)
    state_sets = [["é", "b 2", "b 10"], [3, 10, -1], [0.5, 2.0, 1.25], ["2,1", "2,10", "3,1"]]
    start = pd.Timestamp("2025-11-03")
    frame = pd.DataFrame(
        {
            "state": generator.choice(state_sets[seed % 4], row_count),
            "day": start + pd.to_timedelta(generator.integers(0, 3, row_count) * 2, "D"),
            "clock": start + pd.to_timedelta(generator.integers(1, 9000, row_count), "s"),
            "cued": generator.random(row_count) < 0.5,
            "dose": generator.integers(0, 2000, row_count),
            "hand": generator.choice(["left", "right"], row_count),
            "y": generator.normal(size=row_count).round(3),
        }
    )
    frame.loc[generator.integers(0, row_count, 3), "y"] = np.nan
    return frame


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("seed", range(4))
def test_one_table_gives_one_result_in_every_container(container, seed):
    frame = create_random_table(seed)
    source = CONTAINERS[container](frame)

    sweep = srkit.learn(source, state="state", by="day")
    assert set(sweep.states) == set(frame.state)
    for result, (day, rows) in zip(sweep, frame.groupby("day"), strict=True):
        assert result.group == {"day": str(day.date())}
        assert_close(
            result.matrix, learn_td_sr([[sweep.states.index(state) for state in rows.state]], 3)
        )

    fit = srkit.fit(source, "y ~ day + clock + hand + dose:cued")
    rows = frame.dropna()
    regressors = {
        "day": (rows.day - rows.day.min()).dt.days,
        "clock": (rows.clock - rows.clock.min()).dt.total_seconds(),
        "hand=right": rows.hand == "right",
        "dose:cued=false": rows.dose * ~rows.cued,
        "dose:cued=true": rows.dose * rows.cued,
    }
    design = np.column_stack([*regressors.values(), np.ones(len(rows))]).astype(float)
    expected = np.linalg.lstsq(design, rows.y)[0][:-1]
    actual = to_pandas(fit.subjects)[list(regressors)].to_numpy(float)[0]
    np.testing.assert_allclose(actual, expected, rtol=1e-6)

    formula = "y ~ sr(state, alpha=0.3, gamma=0.5)"
    assert_close(
        to_pandas(srkit.fit(source, formula).subjects).sr, srkit.fit(frame, formula).subjects.sr
    )


@pytest.mark.parametrize("container", [*TYPED_CONTAINERS, "polars", "polars parquet"])
def test_declared_categories_keep_their_order(container):
    levels = ["slow", "unused", "fast", "medium"]
    frame = pd.DataFrame({"pace": ["medium", "fast", "slow"] * 2, "y": [5, 9, 1, 7, 11, 3]})
    source = pl.from_pandas(frame).cast({"pace": pl.Enum(levels)})
    if container == "polars parquet":
        source = save_frame(source, "p.parquet", pl.DataFrame.write_parquet)
    elif container != "polars":
        source = CONTAINERS[container](frame.astype({"pace": pd.CategoricalDtype(levels)}))
    assert srkit.learn(source, state="pace").states == levels
    estimates = to_pandas(srkit.fit(source, "y ~ pace").subjects)
    assert_close(estimates[["intercept", "pace=fast", "pace=medium"]], [[2, 8, 4]])


@pytest.mark.parametrize("container", CONTAINERS)
def test_durations_are_seconds(container):
    frame = pd.DataFrame({"rt": pd.to_timedelta([500, 750, 1750], "ms"), "x": [1, 2, 3]})
    if container == "xlsx":
        with pd.ExcelWriter("t.xlsx") as writer:
            frame.to_excel(writer, index=False)
            for (cell,) in writer.sheets["Sheet1"]["A2:A4"]:
                cell.number_format = "[h]:mm:ss.000"
    source = "t.xlsx" if container == "xlsx" else CONTAINERS[container](frame)
    assert_close(to_pandas(srkit.fit(source, "rt ~ 1").subjects).intercept, [1])


@pytest.mark.parametrize("container", CONTAINERS)
def test_timestamps_are_seconds_for_features(container):
    seconds = np.array([0, 0.5, 1.25, 2, 2.5, 3.25])
    frame = pd.DataFrame({"t": seconds, "x": [0.1, 0.4, 0.9, 0.6, 0.2, 0.3]})
    options = {"time": "t", "position": "x", "basis": "place:3", "tau": 2, "alpha": 0.2}
    datetime_frame = frame.assign(
        t=pd.Timestamp("2026-12-31 23:59:58") + pd.to_timedelta(seconds, "s")
    )
    actual = srkit.features(CONTAINERS[container](datetime_frame), **options)
    assert_close(actual.matrix, srkit.features(frame, **options).matrix)


@pytest.mark.parametrize("compression", ["brotli", "lz4", "zstd", "gzip"])
def test_parquet_of_every_type_is_read_and_preserved(compression):
    aware_time = datetime.datetime(2026, 7, 1, 10, tzinfo=datetime.timezone.utc)
    table = pa.table(
        {
            "dose": pa.array([Decimal("-0.25"), Decimal("1.50"), Decimal("2.10")]),
            "y": pa.array(np.array([0.5, 4, 5.25], np.float16)),
            "when": pa.array([aware_time] * 3, pa.timestamp("us", "+02:00")),
            "keys": [[1, 2], [], [3]],
            "screen": [{"width": 8, "height": 6}] * 3,
        }
    )
    pq.write_table(
        table, "t.parquet", compression=compression, use_deprecated_int96_timestamps=True
    )
    fit = srkit.fit("t.parquet", "y ~ dose")
    assert_close(fit.subjects.dose, np.polyfit([-0.25, 1.5, 2.1], [0.5, 4, 5.25], 1)[:1])
    assert fit.trials["when"][0] == "2026-07-01 12:00:00+02:00"
    assert fit.trials["keys"].tolist() == ["[1, 2]", "[]", "[3]"]
    assert fit.trials["screen.height"].tolist() == [6] * 3


def test_python_values_of_other_types_are_converted():
    doses = [Decimal("0.5"), Decimal(2), None, Decimal("3.5"), Decimal(4)]
    fit = srkit.fit({"dose": doses, "y": [1, 4, 9, 7, 8.1], "extra": [{}] * 5}, "y ~ dose")
    assert_close(fit.subjects.dose, np.polyfit([0.5, 2, 3.5, 4], [1, 4, 7, 8.1], 1)[:1])
    assert srkit.learn(pa.array(["b", None, "a", "b"])).states == ["a", "b"]
    assert srkit.learn([pa.array([3, 20]), pa.array([20, 1])]).states == [1, 3, 20]
    days = np.array(["2026-01-02", "2026-01-01"], "datetime64[ns]")
    assert srkit.learn(days).states == ["2026-01-01", "2026-01-02"]


def test_object_array_is_rejected_only_if_used():
    np.savez("walk.npz", state=np.array(["a", "b"], object), cue=["x", "y"], y=[1.0, 2.0])
    with pytest.raises(ValueError, match='"state" has the dtype object'):
        srkit.learn("walk.npz")
    assert srkit.learn("walk.npz", state="cue").states == ["x", "y"]
    assert_close(srkit.fit("walk.npz", "y ~ 1").subjects.intercept, [1.5])


def test_trailing_zero_distinguishes_labels_in_every_column_and_file():
    Path("a.csv").write_text("from,to\n2.1,2.10\n2.10,3\n3.0,2.10\n")
    with pytest.warns(srkit.InputWarning, match="trailing zeros"):
        assert srkit.learn("a.csv").states == ["2.1", "2.10", "3"]
    Path("a.csv").write_text("id,y\n4.1,1\n4.1,3\n")
    Path("b.csv").write_text("id,y\n4.10,7\n4.10,9\n")
    subjects = srkit.fit(["a.csv", "b.csv"], "y ~ 1", subject="id", method="ml").subjects
    assert subjects.set_index("id").intercept.round(9).to_dict() == {"4.1": 2, "4.10": 8}


@pytest.mark.parametrize(
    ("values", "states"),
    [
        (["0.50", "-1.25", "0.10"], [-1.25, 0.1, 0.5]),
        (["2.500000", "1.100000"], [1.1, 2.5]),
        (["1", "goal", "1.0", "2.0"], ["1", "2.0", "goal"]),
    ],
)
def test_formatting_does_not_split_or_retype_numeric_labels(values, states):
    Path("t.csv").write_text("\n".join(["state", *values]))
    assert srkit.learn("t.csv").states == states


def test_covariate_with_trailing_zeros_is_a_number():
    Path("t.csv").write_text("x,y\n0.5,1\n0.50,1\n1.50,3\n2.0,4.1\n")
    expected = np.polyfit([0.5, 0.5, 1.5, 2], [1, 1, 3, 4.1], 1)[:1]
    assert_close(srkit.fit("t.csv", "y ~ x").subjects.x, expected)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["13/03/2026", "14/03/2026", "16/03/2026"], "not in ISO 8601"),
        (["3/13/26", "3/14/26", "3/16/26"], "not in ISO 8601"),
        (["0", "1", "."], '"." is not a number'),
        (["1", "2", "inf"], '"inf" is not a number'),
        (["1,200.5", "1,300.5", "1,500.5"], "not a plain number"),
        (["1.5", "inf", "2.5", "3.5"], '"inf" is not a number'),
    ],
)
def test_malformed_numeric_column_is_rejected_unless_categorical(values, message):
    pd.DataFrame({"x": values * 3, "y": range(3 * len(values))}).to_csv("t.csv", index=False)
    with pytest.raises(ValueError, match=message):
        srkit.fit("t.csv", "y ~ x")
    assert len(srkit.Model("t.csv", "y ~ C(x)").parameters) == len(values) + 1


def test_output_preserves_the_text_of_input_columns(command):
    text = "x,y,build,flag,note,size\n1.0,2.50,3.10,TRUE,None,1e3\n"
    text += "2,4,3.1,FALSE,n/a,007\n3,7,3.2,TRUE,,2\n"
    Path("t.csv").write_text(text)
    command("fit t.csv y~x -o fit/")
    original_table = pd.read_csv("t.csv", dtype=str, keep_default_na=False)
    written_table = pd.read_csv("fit/trials.csv", dtype=str, keep_default_na=False)
    assert written_table[original_table.columns].equals(original_table)
    simulated_table = pd.read_csv(
        io.StringIO(command("simulate fit/").stdout), dtype=str, na_filter=False
    )
    assert simulated_table.drop(columns="y").equals(original_table.drop(columns="y"))


@pytest.mark.parametrize("container", ["pandas", "polars", "arrow"])
def test_input_frame_columns_keep_their_types(container):
    frame = create_random_table(0).astype({"hand": "category"}).assign(keys=[[1, 2]] * 60)
    source = CONTAINERS[container](frame)
    fit = srkit.fit(source, "y ~ dose")
    for result in fit.trials, fit.simulate(seed=1):
        names = list(frame.columns.drop("y"))
        pd.testing.assert_frame_equal(to_pandas(result)[names], to_pandas(source)[names])


@pytest.mark.parametrize("token", ["None", "undefined"])
def test_none_is_missing_unless_na_values_is_given(token):
    Path("keys.csv").write_text(f"key,rt\nf,1\nj,2\n{token},3\nj,-99.0\nf,NA\n")
    with pytest.warns(srkit.InputWarning) as caught:
        assert_close(srkit.learn("keys.csv", state="key").matrix, learn_td_sr([[0, 1], [1, 0]], 2))
    assert f'"{token}" was read as missing' in str(caught[0].message)
    assert token in srkit.learn("keys.csv", state="key", na_values=[]).states
    for source in "keys.csv", pd.read_csv("keys.csv"):
        assert_close(srkit.fit(source, "rt ~ 1", na_values=[-99, "NA"]).subjects.intercept, [2])


@pytest.mark.parametrize("variant", ["Park", "park.", "park "])
def test_near_duplicate_labels_warn(variant):
    with pytest.warns(srkit.InputWarning, match="differ only in"):
        assert len(srkit.learn(["park", "shop", variant]).states) == 3


def test_series_is_aligned_by_its_index():
    graph = nx.Graph([(3, 1), (1, 0), (0, 2)])
    rewards = pd.Series([1.0, 0, 0, 7])
    expected = solve_sr(nx.to_numpy_array(graph)) @ [7, 0, 1, 0]
    for series in rewards, rewards.rename_axis("state"), rewards[::-1], rewards[rewards > 0]:
        assert_close(srkit.solve(graph).values(series), expected)
    assert_close(srkit.solve("path:2", gamma=0).values(pd.Series([4, 5])), [4, 5])

    initial_matrix = pd.DataFrame([[1.0, 2], [3, 4]])
    assert_close(srkit.Learner([1, 0], init=initial_matrix).matrix, [[4, 3], [2, 1]])
    columns = {"x": pd.Series([1, 2, 4]), "y": pd.Series([2, 4.1, 8])[::-1]}
    assert srkit.fit(columns, "y ~ x").subjects.x[0] > 1.9
