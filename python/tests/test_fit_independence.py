"""A subject's likelihood, and their fit under `ml`, do not depend on other subjects' rows."""

import numpy as np
import pandas as pd
import pytest
import reference_models
from reference_models import OPTIONS
from scipy import stats

import srkit


def simulate_subject(rng, subject, row_count=60):
    """Return random responses of a subject with a distinct set of states and category levels."""
    states = rng.choice(12, rng.integers(3, 8), replace=False)
    choice_sets = rng.permuted(np.tile(states, (row_count, 1)), axis=1)[:, :3]
    columns = {
        "id": subject,
        "node": rng.choice(states, row_count),
        "goal": rng.choice(states, row_count),
        "kind": rng.choice(["a", *rng.choice(list("bcde"), 2, replace=False)], row_count),
        "x": rng.normal(10.0**subject, 1, row_count),
        "rt": rng.lognormal(subject, 0.3, row_count),
        "choice": choice_sets[np.arange(row_count), rng.integers(3, size=row_count)],
    }
    trials = pd.DataFrame(columns | dict(zip(OPTIONS, choice_sets.T, strict=True)))
    return trials, pd.DataFrame({"id": subject, "state": [*states, *rng.choice(states, 40)]})


def simulate_study(seed):
    rng = np.random.default_rng(seed)
    tables_by_kind = zip(*(simulate_subject(rng, subject) for subject in range(3)), strict=True)
    return [pd.concat(tables, ignore_index=True) for tables in tables_by_kind]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("rt ~ sr(node) + x + kind", {"family": "lognormal"}),
        ("rt ~ sr(node, gamma=0.5, read=entropy) * kind", {"family": "gamma"}),
        ("rt ~ sr(node, gamma=0.5, read=error, count=current)", {"family": "shifted-lognormal"}),
        ("rt ~ recency(node) * x", {}),
        ("rt ~ sr(node, goal, read=surprisal)", {"experience": True}),
        ("choice ~ sr(option, gamma=0.3) + recency(option) + repeat(kind)", {"options": OPTIONS}),
    ],
)
def test_subject_ml_fit_is_independent_of_other_subjects(formula, options, seed):
    trials, experience = simulate_study(seed)

    def fit_subjects(subjects):
        experience_options = {"experience": experience[experience.id.isin(subjects)]}
        arguments = options | (experience_options if "experience" in options else {})
        rows = trials[trials.id.isin(subjects)]
        return srkit.fit(rows, formula, subject="id", method="ml", seed=1, **arguments)

    def get_bics(fit):
        return srkit.compare({"a": fit, "b": fit}, by_subject=True).bic

    joint_fit = fit_subjects(range(3))
    for subject in range(3):
        single_subject_fit = fit_subjects([subject])
        actual = joint_fit.subjects.loc[[subject], single_subject_fit.subjects.columns].reset_index(
            drop=True
        )
        pd.testing.assert_frame_equal(actual, single_subject_fit.subjects, rtol=1e-6)
        assert get_bics(joint_fit)[subject] == pytest.approx(get_bics(single_subject_fit)[0])


@pytest.mark.parametrize(("states", "state_count"), [(None, 2), (list("abcde"), 5)])
def test_uniform_init_spans_the_subject_states_unless_states_is_set(states, state_count):
    table = {"id": [1, 1, 2, 2, 2], "node": list("abcde"), "y": 5 * [0]}
    formula = "y ~ 0 + sr(node, alpha=0.5, gamma=0.5) + recency(node, alpha=0.25)"
    model = srkit.Model(pd.DataFrame(table), formula, subject="id", states=states)
    expected = stats.norm.logpdf(1 / state_count + 2 * 0.75 / state_count)
    assert model.log_likelihood({"sigma": 1, "sr": 1, "recency": 2})[0] == pytest.approx(expected)


def test_simulated_choices_use_per_subject_states():
    trials, _ = simulate_study(0)
    formula = (
        "choice ~ sr(option, alpha=0.3, gamma=0.5, read=surprisal) + recency(option, alpha=0.2)"
    )
    options = {"options": OPTIONS, "subject": "id", "seed": 1}
    joint_result, single_subject_result = (
        srkit.simulate(rows, formula, parameters={"sr": -1, "recency": 3}, **options)
        for rows in (trials, trials[trials.id == 0])
    )
    assert (
        joint_result.choice[joint_result.id == 0].tolist() == single_subject_result.choice.tolist()
    )


def test_levels_of_other_subjects_do_not_count_toward_too_few_rows():
    rng = np.random.default_rng(1)
    kinds = [*"aabbb", *np.tile(list("abcdefgh"), 3)]
    table = pd.DataFrame({"id": 5 * [1] + 24 * [2], "kind": kinds, "y": rng.normal(size=29)})
    first_subject = srkit.fit(table, "y ~ kind", subject="id", method="ml").subjects.iloc[0]
    assert first_subject.status == "ok"
    assert first_subject["kind=b"] == pytest.approx(table.y[2:5].mean() - table.y[:2].mean())


def test_subject_without_any_state_is_reported():
    table = reference_models.simulate_study(subjects=3, rows=40)
    table["node"] = table.node.mask(table.id == 2)
    fit = srkit.fit(table, "rt ~ sr(node) + recency(node)", subject="id", method="ml", seed=1)
    assert fit.subjects.status[1] == "no rows"
    assert fit.simulate(seed=1).rt.isna().equals(table.id == 2)
