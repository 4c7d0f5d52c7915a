"""pandas objects given to `features` and `train` are aligned by their labels."""

import numpy as np
import pandas as pd
import pytest
from reference_sr import assert_close

import srkit

ROWS = np.random.default_rng(1).random((60, 3))
TRAINING = {"features": 6, "hidden": 8, "batch": 4, "pretraining": 5, "updates": 10, "seed": 1}


def shuffle_rows(value):
    return value.sample(frac=1, random_state=2)


def test_series_of_weights_is_aligned_by_feature():
    result = srkit.features(ROWS)
    for labels in ([2, 0, 1], range(2, -1, -1), range(2), range(1, 3)):
        weights = pd.Series(np.add(labels, 1.0), index=labels)
        expected = result.psi(ROWS) @ weights.reindex(range(3), fill_value=0)
        assert_close(result.values(weights, at=ROWS), expected)


def test_default_index_that_names_no_features_is_read_in_order():
    result = srkit.features(ROWS[:, 0], basis="place:3")
    assert_close(result.values(pd.Series([1.0, 2, 3])), result.values([1, 2, 3]))


@pytest.mark.parametrize("names", [["a", "b", "c"], [0, 1, 2]])
def test_query_frame_is_aligned_by_column(names):
    frame = pd.DataFrame(ROWS, columns=names)
    result = srkit.features(ROWS if names[0] == 0 else frame)
    reordered_frame, expected = frame.iloc[:, [2, 0, 1]], result.psi(ROWS)
    assert_close(result.psi(reordered_frame), expected)
    assert_close(result.psi(reordered_frame.iloc[5]), expected[5])
    assert_close(result.psi([reordered_frame.iloc[5], frame.iloc[6]]), expected[5:7])


def test_position_is_aligned_by_axis():
    result = srkit.features(ROWS[:, :2], basis="place:4")
    assert_close(result.psi(pd.Series({"y": 0.9, "x": 0.2})), result.psi([0.2, 0.9]))


def test_features_of_states_are_aligned_by_state_and_by_feature():
    visits = [0, 1, 2, 1, 0]
    result = srkit.features(visits, features=pd.Series({2: 30.0, 0: 10.0, 1: 20.0}, name="age"))
    assert dict(zip(result.states, result.phi()[:, 0], strict=True)) == {0: 10, 1: 20, 2: 30}
    rows = {0: {"a": 1, "b": 2}, 1: {"b": 3, "a": 4}, 2: {"b": 5}}
    result = srkit.features(visits, features={key: pd.Series(row) for key, row in rows.items()})
    assert result.phi().tolist() == [[1, 2], [4, 3], [0, 5]]


def test_mapping_of_series_is_aligned_by_row():
    frame = pd.DataFrame(ROWS, columns=["a", "b", "c"])
    columns = {"a": frame.a, "b": shuffle_rows(frame.b), "c": frame.c[::-1]}
    assert_close(srkit.features(columns).matrix, srkit.features(frame).matrix)
    with pytest.raises(ValueError, match="cannot be aligned"):
        srkit.features({"a": frame.a[:-1], "b": shuffle_rows(frame.b[1:])})


def test_recorded_transitions_are_aligned_by_row_and_by_column():
    frame = pd.DataFrame(ROWS, columns=["a", "b", "c"])
    data = {
        "observations": frame[:-1],
        "next_observations": frame[1:],
        "actions": pd.Series(np.arange(59) % 2),
        "rewards": frame.a[:-1],
        "terminated": frame.b[:-1] > 0.8,
    }
    arrays = {name: value.to_numpy() for name, value in data.items()}
    data |= {name: shuffle_rows(data[name]) for name in ("actions", "rewards")}
    data["next_observations"] = frame[1:][["c", "a", "b"]]
    expected, actual = (srkit.train("dsr", source, **TRAINING) for source in (arrays, data))
    assert np.array_equal(actual.q(ROWS), expected.q(ROWS))

    refitted_network = actual.refit(frame, shuffle_rows(frame.c))
    assert np.array_equal(refitted_network.weights, actual.refit(ROWS, ROWS[:, 2]).weights)
    weights = shuffle_rows(pd.Series(np.arange(6.0)))
    assert actual.with_weights(weights).weights.tolist() == list(range(6))
