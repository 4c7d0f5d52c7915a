"""Out-of-order rows and joined sequences are always reported."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reference_sr import assert_close, learn_td_sr

import srkit

FORMULA = "y ~ sr(node, alpha=0.3, gamma=0.6)"
OPTIONS = {"subject": "id", "episode": "block", "method": "ml"}


@pytest.fixture
def trials():
    generator = np.random.default_rng(3)
    frame = pd.DataFrame({"id": np.repeat([1, 2], 48), "block": np.tile(np.repeat([1, 2], 24), 2)})
    frame["trial"] = np.tile(np.arange(1, 25), 4)
    return frame.assign(node=generator.integers(0, 4, 96), y=generator.normal(size=96))


SHUFFLES = {
    "random": lambda frame: frame.sample(frac=1, random_state=0),
    "reversed": lambda frame: frame[::-1],
    "by response": lambda frame: frame.sort_values(["id", "block", "y"]),
    "as text": lambda frame: frame.iloc[np.lexsort([frame.trial.astype(str), frame.block])],
}


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_shuffled_rows_are_rejected_or_sorted(trials, shuffle):
    shuffled_trials = SHUFFLES[shuffle](trials)
    with pytest.raises(ValueError, match=r'"trial" runs backward.*`order`'):
        srkit.fit(shuffled_trials, FORMULA, **OPTIONS)
    with pytest.raises(ValueError, match='"trial" runs backward'):
        srkit.learn(shuffled_trials, state="node", by="id")

    expected = srkit.fit(trials, FORMULA, **OPTIONS)
    actual = srkit.fit(shuffled_trials, FORMULA, order=["block", "trial"], **OPTIONS)
    assert_close(actual.subjects.sr, expected.subjects.sr)
    actual.save("fit")
    for fit in actual, srkit.load("fit"):
        np.testing.assert_allclose(fit.trials.sr, expected.trials.sr[shuffled_trials.index])
    sweep = srkit.learn(shuffled_trials, state="node", by="id", order=["block", "trial"])
    assert_close(sweep[1].matrix, learn_td_sr([trials.node[48:]], 4))


def test_order_that_ties_blocks_is_rejected(trials):
    with pytest.raises(ValueError, match=r"same .*trial.* ambiguous.*block"):
        srkit.fit(trials, FORMULA, order="trial", **OPTIONS)


def test_restarts_gaps_and_unordered_models_are_accepted(trials):
    srkit.learn(trials.drop([0, 1, 24, 30, 72]), state="node")
    shuffled_trials = SHUFFLES["random"](trials)
    assert_close(srkit.fit(shuffled_trials, "y ~ 1").subjects.intercept, [trials.y.mean()])
    assert_close(
        srkit.learn(shuffled_trials, state="node", order="none").matrix,
        learn_td_sr([shuffled_trials.node], 4),
    )


def test_swapped_blocks_of_a_running_counter_are_rejected():
    frame = pd.DataFrame({"trial_index": [4, 5, 6, 1, 2, 3], "node": list("abcabc")})
    with pytest.raises(ValueError, match='row 4: the counter "trial_index" runs backward'):
        srkit.learn(frame, state="node")


def test_counter_may_restart_at_one_after_negative_practice_trials():
    frame = pd.DataFrame(
        {"trial": [*range(-5, 0), *range(1, 21), *range(1, 21)], "node": [*"abc"] * 15}
    )
    assert_close(srkit.learn(frame, state="node").matrix, learn_td_sr([[0, 1, 2] * 15], 3))


@pytest.mark.parametrize(
    "times", [["9:30 AM", "1:15 PM"], ["12/31/24", "1/1/25"], ["31.12.2024", "1.1.2025"]]
)
def test_local_dates_and_times_are_not_sorted_as_labels(times):
    with pytest.raises(ValueError, match="not in ISO 8601"):
        srkit.learn({"time": times, "state": ["a", "b"]}, order="time")


@pytest.mark.parametrize("condition", ["key!=None", "p>0.3"])
def test_filter_compares_values_as_written_in_the_file(condition):
    Path("t.csv").write_text("state;key;p\na;f;0,50\nc;None;0,20\nb;j;0,75\n")
    assert srkit.learn("t.csv", state="state", filter=condition).states == ["a", "b"]


def test_files_are_sorted_jointly_or_individually(trials):
    for block, rows in trials[trials.id == 1].groupby("block"):
        rows[::-1].to_csv(f"block{block}.csv", index=False)
    expected = learn_td_sr([trials.node[:24], trials.node[24:48]], 4)
    result = srkit.learn(["block2.csv", "block1.csv"], state="node", order=["block", "trial"])
    assert_close(result.matrix, expected)
    result = srkit.learn(["block1.csv", "block2.csv"], state="node", order="trial")
    assert_close(result.matrix, expected)


@pytest.mark.parametrize("condition", ["kind=picture", "kind!=cross,feedback", "node != +", "y>-9"])
def test_filtered_rows_do_not_break_the_sequence(trials, command, condition):
    crosses = trials.assign(kind=np.tile(["cross", "feedback"], 48), node="+", y=np.nan)
    events = pd.concat([trials.assign(kind="picture"), crosses]).sort_index(kind="stable")
    events.to_csv("events.csv", index=False)
    sweep = srkit.learn("events.csv", state="node", by="id", filter=condition)
    assert sweep.states == [0, 1, 2, 3]
    assert "96 rows filtered out" in sweep.summary
    assert_close(sweep[0].matrix, learn_td_sr([trials.node[:48]], 4))

    options = ["--subject", "id", "--episode", "block", "--method", "ml", "-o", "fit/"]
    command("fit events.csv", FORMULA, *options, "--filter", condition)
    saved_trials, expected = (
        pd.read_csv("fit/trials.csv"),
        srkit.fit(trials, FORMULA, **OPTIONS).trials,
    )
    np.testing.assert_allclose(saved_trials.sr[::2], expected.sr)
    assert (saved_trials.scored[1::2].sum(), saved_trials.kind.tolist()) == (
        0,
        events.kind.tolist(),
    )
    simulated_trials = srkit.simulate("fit", seed=1)
    assert simulated_trials.y[1::2].isna().all()
    assert simulated_trials.y[::2].notna().any()


def test_invalid_filter_is_rejected(trials):
    for condition, message in {
        "block": "is not a condition",
        "blok=1": 'did you mean "block"',
        "block=3": 'no row has "3"',
        "block>5": "no row meets",
    }.items():
        with pytest.raises(ValueError, match=message):
            srkit.learn(trials, state="node", filter=condition)
    with pytest.raises(ValueError, match=r"breaks the sequence.*`filter`"):
        srkit.learn({"state": ["a", None, "b", None, "a"]})


def test_experience_has_separate_episode_and_order_columns():
    experience = pd.DataFrame({"step": [3, 1, 4, 2], "tour": [2, 1, 2, 1], "state": list("ywzx")})
    queries = pd.DataFrame({"p": ["x", "y"] * 2, "q": "w", "goal": ["y", "z"] * 2})
    queries["choice"] = ["x", "y", "w", "w"]
    formula = "choice ~ sr(option, goal, alpha=1, gamma=0, init=zero)"
    options = {"options": ["p", "q"], "experience": experience, "order": "step"}
    assert srkit.fit(queries, formula, episode="tour", **options).trials["sr.p"][:2].tolist() == [
        0,
        1,
    ]
    with pytest.warns(srkit.InputWarning, match='leaves out "tour"'):
        assert srkit.fit(queries, formula, **options).trials["sr.p"][:2].tolist() == [1, 1]


def test_summary_reports_row_sums_below_their_asymptote():
    result = srkit.learn(list("abcabcab"), gamma=0.8)
    assert f"rows sum to {20 * result.matrix.sum() / 3:.0f}% of 1/(1 − γ)" in result.summary
    assert "rows sum" not in srkit.learn(list("abc") * 500, gamma=0.8).summary
