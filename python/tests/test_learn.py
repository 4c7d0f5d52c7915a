"""The options of `learn`, and each input type of its data."""

from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from reference_sr import assert_close, learn_td_sr

import srkit

WALK = np.random.default_rng(0).integers(0, 5, 300)
NAMES = np.array(["s1", "s2", "s10", "t", "u"])


@pytest.mark.parametrize(
    "data",
    [
        WALK,
        WALK.tolist(),
        WALK.astype(np.uint8),
        WALK.astype(np.float32),
        np.repeat(WALK, 2)[::2],
        WALK[:, None],
        WALK * 10**12 - 5,
        NAMES[WALK],
        NAMES[WALK].tolist(),
        pd.Series(NAMES[WALK]),
        pd.Series(pd.Categorical(NAMES[WALK], NAMES)),
        pd.Series(WALK, dtype="Int64"),
        pl.Series(NAMES[WALK], dtype=pl.Categorical),
        pd.DataFrame({"room": NAMES[WALK]}),
        pl.DataFrame({"From": NAMES[WALK[:-1]], "To": NAMES[WALK[1:]], "rt": WALK[1:]}),
        pl.LazyFrame({"room": WALK}),
        pa.table({"room": NAMES[WALK]}),
        {"from": WALK[:-1], "to": WALK[1:].tolist()},
        list(pairwise(WALK.tolist())),
    ],
    ids=lambda data: type(data).__name__,
)
def test_all_sequence_input_types_give_the_same_sr(data):
    assert_close(srkit.learn(data).matrix, learn_td_sr([WALK], 5))


@pytest.mark.parametrize(
    "labels", [[2, 10], [0.5, 1.5], ["s2", "s10"], [False, True], ["007", "7"]], ids=str
)
def test_labels_keep_their_type_and_sort_naturally(labels):
    sr = srkit.learn(labels[::-1])
    assert [(type(state), state) for state in sr.states] == [(type(x), x) for x in labels]
    assert sr.to_frame().to.tolist() == labels * 2


@pytest.mark.parametrize("create_frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_output_frame_uses_the_input_library(create_frame):
    data = create_frame({"state": NAMES[WALK]})
    table = srkit.learn(data).to_frame()
    assert type(table) is type(data)
    assert_close(np.asarray(table["successor_value"]), learn_td_sr([WALK], 5).ravel())


@pytest.mark.parametrize("missing_value", [None, np.nan, pd.NA])
def test_missing_state_breaks_the_sequence(missing_value):
    sr = srkit.learn([*WALK[:100], missing_value, *WALK[100:]], lambda_=0.5)
    assert_close(sr.matrix, learn_td_sr([WALK[:100], WALK[100:]], 5, lambda_=0.5))
    assert "1 break at missing states" in sr.summary


def test_episodes_stop_transitions_and_traces():
    episodes = WALK.reshape(3, 100)
    files = [Path(f"{number}.csv") for number in range(3)]
    for file, episode in zip(files, episodes, strict=True):
        pd.DataFrame({"state": episode}).to_csv(file, index=False)
    table = {"state": WALK, "block": np.repeat(["a", "b", "a"], 100)}
    expected = learn_td_sr(episodes, 5, lambda_=0.8)
    for data in episodes, episodes.tolist(), list(episodes), files:
        assert_close(srkit.learn(data, lambda_=0.8).matrix, expected)
    assert_close(srkit.learn(table, episode="block", lambda_=0.8).matrix, expected)


def test_interleaved_groups_and_rate_grid_are_ordered():
    table = pd.DataFrame({"who": ["y", "x"] * 150, "state": WALK})
    rates = {"alpha": [0.2, 0.1], "gamma": [0.0, 0.5, 0.8], "lambda_": [0.0, 0.7]}
    sweep = srkit.learn(table, by="who", **rates)
    cases = list(product("xy", *rates.values()))
    assert [(sr.group["who"], sr.alpha, sr.gamma, sr.lambda_) for sr in sweep] == cases
    expected = [
        learn_td_sr([WALK[table.who == subject]], 5, *setting) for subject, *setting in cases
    ]
    frame = sweep.to_frame()
    assert list(frame) == ["who", "from", "to", "successor_value", "alpha", "gamma", "lambda"]
    assert_close(frame.successor_value, np.ravel(expected))
    assert_close(sweep.where(who="y", alpha=0.1, gamma=0.5, lambda_=0)[0].matrix, expected[20])


def test_horizon_sets_gamma_and_probabilities_sum_to_1():
    sr = srkit.learn(WALK, horizon=4, init="uniform", probability=True)
    assert sr.gamma == 0.75
    assert_close(sr.matrix.sum(axis=1), np.ones(5))
    assert_close(
        sr.counts().matrix, learn_td_sr([WALK], 5, gamma=0.75, initial=np.eye(5) + 0.75 * 4 / 5)
    )
    assert_close(sr.probability().matrix, sr.matrix)


@pytest.mark.parametrize(
    ("init", "initial"),
    [("zero", np.zeros((5, 5))), (0.3, np.full((5, 5), 0.3)), (np.tri(5), np.tri(5))],
)
def test_learning_begins_at_init(init, initial):
    assert_close(
        srkit.learn(WALK[:20], init=init).matrix, learn_td_sr([WALK[:20]], 5, initial=initial)
    )


def test_terminal_row_is_independent_of_init():
    sr = srkit.learn([0, 1, 2, 0, 1, 2], terminal=2, init=5.0, alpha=1, gamma=0.5)
    assert_close(sr.matrix, [[1, 0.5, 0.25], [0, 1, 0.5], [0, 0, 1]])


def test_states_option_sets_the_order_and_allows_unvisited_states():
    sr = srkit.learn(["a", "b"], states=["c", "b", "a"], alpha=1, gamma=0.5)
    assert_close(sr.matrix, [[1, 0, 0], [0, 1, 0], [0, 0.5, 1]])


def test_rewards_are_learned_by_the_delta_rule():
    table = {"state": ["a", "b", "a", "b"], "food": [0, 8, None, 8]}
    sr = srkit.learn(table, reward="food", reward_alpha=0.5)
    assert_close(sr.rewards, [0, 6])
    assert_close(sr.values(), learn_td_sr([[0, 1, 0, 1]], 2) @ [0, 6])
    assert list(sr.to_frame()) == ["state", "reward", "value", "alpha", "gamma"]


def test_state_action_sr_has_one_row_per_action():
    actions = np.random.default_rng(1).integers(0, 2, len(WALK))
    expected = np.repeat(np.eye(5)[:, None], 2, axis=1)
    for pair, next_pair in pairwise(zip(WALK, actions, strict=True)):
        expected[pair] += 0.1 * (np.eye(5)[pair[0]] + 0.9 * expected[next_pair] - expected[pair])
    assert_close(srkit.learn({"state": WALK, "key": actions}, action="key").matrix, expected)


def test_selected_columns_are_learned_without_the_full_matrix():
    sr = srkit.learn(np.arange(200_000)[::-1], columns=[199_998], alpha=1, gamma=0.5)
    assert_close(sr.column(199_998)[-3:], [0, 1, 0.5])


@pytest.mark.parametrize("probability", [False, True])
def test_resuming_from_a_saved_sr_keeps_its_settings(command, probability):
    first_episode = np.minimum(WALK[:150], 3)
    srkit.learn(first_episode, alpha=0.3, gamma=[0.2, 0.6], probability=probability).save(
        "first.npz"
    )
    pd.DataFrame({"state": WALK[150:]}).to_csv("rest.csv", index=False)
    scales = {gamma: 1 - gamma * probability for gamma in (0.2, 0.6)}
    expected = [
        scale * learn_td_sr([first_episode, WALK[150:]], 5, 0.3, gamma)
        for gamma, scale in scales.items()
    ]
    assert_close(srkit.learn(WALK[150:], init=srkit.load("first.npz")), expected)
    actual = command.read_table("learn rest.csv --init first.npz")
    assert_close(actual.successor_value, np.ravel(expected))


def test_online_learner_matches_the_batch():
    learner = srkit.Learner(NAMES, alpha=0.2, gamma=0.7, lambda_=0.6)
    for episode in WALK[:100], WALK[100:]:
        for state, next_state in pairwise(episode):
            previous_sr = learner.matrix
            error = learner.step(NAMES[state], NAMES[next_state])
            assert_close(
                error, np.eye(5)[state] + 0.7 * previous_sr[next_state] - previous_sr[state]
            )
        learner.end_episode()
    assert_close(learner.matrix, learn_td_sr([WALK[:100], WALK[100:]], 5, 0.2, 0.7, 0.6))


def test_result_is_independent_of_the_thread_count():
    walk = np.random.default_rng(2).integers(0, 70, 20_000)
    serial_result, parallel_result = (
        srkit.learn(walk, gamma="0:0.9:0.1", lambda_=[0, 0.5], threads=thread_count)
        for thread_count in (1, 3)
    )
    assert np.array_equal(serial_result, parallel_result)


def test_labelled_init_is_aligned_by_label():
    initial_sr = np.arange(9.0).reshape(3, 3)
    frame = pd.DataFrame(initial_sr, list("abc"), list("abc")).loc[list("cab"), list("bca")]
    expected = srkit.learn(list("abca"), init=initial_sr).matrix
    assert_close(srkit.learn(list("abca"), init=frame, states=list("abc")).matrix, expected)
    assert srkit.learn(list("abca"), init=frame).states == list("cab")
    assert_close(srkit.Learner(list("abc"), init=frame).matrix, initial_sr)
    with pytest.raises(ValueError, match="labels of the rows"):
        srkit.learn(list("abca"), init=frame, states=list("abd"))


def test_categorical_levels_are_the_states():
    visits, levels = list("abab"), list("cba")
    series = pd.Series(pd.Categorical(visits, levels))
    table = pd.DataFrame({"id": 1, "s": series})
    edges = pd.DataFrame({"from": series, "to": series[::-1].array})
    assert srkit.learn(table, by="id").states == levels
    for data in series, edges, pl.Series("s", visits, pl.Enum(levels)):
        assert srkit.learn(data).states == levels
    assert srkit.learn(series, states=list("ab")).states == list("ab")
