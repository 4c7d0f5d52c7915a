"""External references: the R package successr, and a NumPy loop on published data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reference_sr import assert_close, learn_td_sr

import srkit

SUCCESSR = Path(__file__).parent / "data/successr"


@pytest.mark.parametrize(
    ("case", "alpha", "gamma", "bidirectional"),
    [
        ("karate", "0.1", "0,0.4,0.8", True),
        ("line5", "0.1", "0,0.4,0.8", False),
        ("selfloops", "0.1,0.5", "0,0.5,0.9", True),
    ],
)
def test_learned_sr_matches_successr(command, case, alpha, gamma, bidirectional):
    data = SUCCESSR / f"{case}.csv"
    expected = pd.read_csv(SUCCESSR / f"{case}_expected.csv")
    command_line = (
        f"learn --alpha {alpha} --gamma {gamma} --count next" + " --bidirectional" * bidirectional
    )
    options = {"alpha": alpha, "gamma": gamma, "count": "next", "bidirectional": bidirectional}
    for actual in (
        command.read_table(command_line, data),
        srkit.learn(pd.read_csv(data), **options).to_frame(),
    ):
        assert list(actual.columns) == list(expected.columns)
        assert_close(actual.to_numpy(), expected.to_numpy())


@pytest.mark.published
@pytest.mark.parametrize(
    ("file", "by", "episode"),
    [
        ("graph-reaction-times/model_data.csv", "subject_id", "block_num"),
        ("mouse-labyrinth/node_visits.csv", "recording", "bout"),
    ],
)
def test_published_files_are_read_without_preprocessing(command, published, file, by, episode):
    rows = pd.read_csv(published / file)
    states, rows["code"] = np.unique(rows.node, return_inverse=True)
    actual = command.read_table(
        f"learn --state node --by {by} --episode {episode}", published / file
    )
    assert set(actual[by]) == set(rows[by])
    for name, group_rows in rows.groupby(by):
        episodes = [run.to_numpy() for _, run in group_rows.groupby(episode, sort=False).code]
        table = actual[actual[by] == name]
        assert_close(table.to, np.tile(states, len(states)))
        assert_close(table.successor_value, learn_td_sr(episodes, len(states)).ravel())
