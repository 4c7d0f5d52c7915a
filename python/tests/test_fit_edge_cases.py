"""Degenerate data gives a correct result with a warning, or a clear error."""

import re

import numpy as np
import pandas as pd
import pytest
import reference_models
from reference_models import OPTIONS, RING

import srkit

FORMULA = "rt ~ sr(node) + x + kind"
parametrize_methods = pytest.mark.parametrize("method", ["hierarchical", "ml", "pooled"])


@pytest.fixture
def table():
    return reference_models.simulate_study()


@pytest.fixture
def choices():
    rng = np.random.default_rng(1)
    table = pd.concat(
        [reference_models.simulate_design(rng, 80).assign(id=subject) for subject in range(6)],
        ignore_index=True,
    )
    values = reference_models.evaluate_pairs(
        reference_models.Successor(gamma=0.5).solve_on_ring(), table[OPTIONS], table.goal
    )
    best_option = table[OPTIONS].to_numpy()[table.index, np.nanargmax(values, 1)]
    return table.assign(y=reference_models.sample_choices(rng, table, 6 * values), best=best_option)


def fit_table(table, formula=FORMULA, **options):
    defaults = {"family": "lognormal", "subject": "id", "score": "valid", "seed": 1}
    return srkit.fit(table, formula, **defaults | {"method": "hierarchical"} | options)


def has_warning(fit, pattern):
    return any(re.search(pattern, warning) for warning in fit.warnings)


@parametrize_methods
@pytest.mark.parametrize(
    ("change", "status"),
    [({"valid": 0}, "no rows"), ({"rt": np.nan}, "no rows"), ({"rt": 500.0}, "constant")],
)
def test_unfittable_subject_is_reported_and_does_not_affect_others(table, method, change, status):
    expected = fit_table(table[table.id != 3], method=method, group="age")
    table.loc[table.id == 3, list(change)] = list(change.values())
    fit = fit_table(table, method=method, group="age")
    assert fit.subjects.status[2] == status
    assert fit.subjects.drop(columns=["id", "n", "status"]).iloc[2].isna().all()
    assert has_warning(fit, r'no fit for 1 subject \("3"\)')
    pd.testing.assert_frame_equal(fit.subjects.drop(2).reset_index(drop=True), expected.subjects)
    pd.testing.assert_frame_equal(fit.group, expected.group)
    assert fit.simulate(seed=1).rt.isna().equals(table.id == 3)
    fit.save("fit")


@parametrize_methods
def test_subject_with_three_rows_is_fitted_only_hierarchically(table, method):
    fit = fit_table(table[(table.id != 1) | (table.index < 4)], method=method)
    assert fit.subjects.status[0] == ("ok" if method == "hierarchical" else "too few rows")
    assert fit.subjects.nll[1:].notna().all()


@pytest.mark.parametrize("method", ["ml", "pooled"])
def test_subject_with_zero_residuals_is_the_only_failure(table, method):
    table["rt"] = table.rt.mask(table.id == 2, np.exp(6 + table.x))
    fit = fit_table(table, method=method)
    assert (fit.subjects.status == "failed").tolist() == [subject == 2 for subject in range(1, 9)]
    assert has_warning(fit, r'failed for 1 subject \("2"\)')


def test_invalid_group_covariate_is_rejected(table):
    with pytest.raises(ValueError, match=r'row 141, column "age": the subject "2" has no value'):
        fit_table(table.assign(age=table.age.mask(table.id == 2)), group="age")
    with pytest.raises(ValueError, match='one value a subject, but "1" has'):
        fit_table(table, group="x")
    with pytest.raises(ValueError, match='"valid" must vary'):
        fit_table(table, group="valid")
    with pytest.raises(ValueError, match='"months" is collinear with "age"'):
        fit_table(table.assign(months=12 * table.age), group=["age", "months"])
    sparse_ages = table.assign(age=table.age.mask(table.id.duplicated()))
    assert fit_table(sparse_ages, group="age").group.equals(fit_table(table, group="age").group)


def test_categorical_group_covariate_uses_treatment_coding(table):
    table = table.assign(arm=np.where(table.id > 4, "new", "control"), code=(table.id > 4) * 5)
    expected = fit_table(table.assign(new=table.code / 5), group="new").group.estimate.tolist()
    for covariate, name in ("arm", "arm=new"), ("C(code)", "code=5"):
        group = fit_table(table, group=covariate).group
        assert group.term[1] == name
        assert group.estimate.tolist() == pytest.approx(expected)


def test_row_with_a_missing_regressor_updates_learners_but_is_not_scored(table):
    fit = fit_table(table.assign(x=table.x.mask(table.index % 50 == 7)))
    assert fit.subjects.equals(fit_table(table.assign(valid=table.index % 50 != 7)).subjects)
    assert has_warning(fit, '"x" is missing on 23 rows')


@pytest.mark.parametrize("family", ["lognormal", "shifted-lognormal", "gamma"])
def test_zero_reaction_time_is_rejected_only_on_scored_rows(table, family):
    table.loc[9, "rt"] = 0
    with pytest.raises(ValueError, match=r'row 10, column "rt": .* above 0, not 0; .*`score`'):
        fit_table(table, family=family)
    table.loc[9, "valid"] = 0
    assert fit_table(table, family=family).subjects.n[0] == 138


def test_choice_outside_the_choice_set_is_rejected(choices):
    choices.loc[4, ["left", "middle", "right", "y"]] = [0, 1, np.nan, 2]
    with pytest.raises(
        ValueError, match=r'row 5, column "y": the choice "2" is not among .*"0", "1"\)'
    ):
        srkit.fit(choices, "y ~ sr(option, goal)", options=OPTIONS, graph=RING)


@parametrize_methods
def test_perfect_separation_is_reported_or_regularized(choices, method):
    choices["y"] = choices.y.mask(choices.id == 0, choices.best)
    fit = srkit.fit(
        choices,
        "y ~ sr(option, goal)",
        options=OPTIONS,
        graph=RING,
        subject="id",
        method=method,
        seed=1,
    )
    first_subject = fit.subjects.iloc[0]
    assert np.isfinite(fit.group.estimate).all()
    assert set(fit.subjects.status[1:]) <= {"ok", "bound"}
    if method == "hierarchical":
        assert (first_subject.status, first_subject.sr) == ("ok", fit.subjects.sr.max())
    elif method == "ml":
        assert (first_subject.status, first_subject.nll) == (
            "separated",
            pytest.approx(0, abs=1e-6),
        )
        assert first_subject[["sr", "sr.gamma"]].isna().all()
        assert has_warning(fit, r'separate perfectly for 1 subject \("0"\)')


@pytest.mark.parametrize(
    ("x", "y", "nll"),
    [
        ([1, 2, 3, 4], [0, 0, 1, 1], 0),
        ([1, 2, 3, 4], [1, 1, 1, 1], 0),
        ([1, 2, 2, 3], [0, 0, 1, 1], np.log(4)),
    ],
)
def test_separated_bernoulli_responses_have_the_limiting_likelihood(x, y, nll):
    fit = srkit.fit({"x": x, "y": y}, "y ~ x", family="bernoulli")
    assert (fit.subjects.status[0], fit.subjects.nll[0]) == (
        "separated",
        pytest.approx(nll, abs=1e-8),
    )
    fit.save("fit")


@parametrize_methods
@pytest.mark.parametrize(
    ("observed_level", "unidentified"), [("a", ["kind=b"]), ("b", ["intercept", "kind=b"])]
)
def test_unobserved_level_gives_missing_weights_unless_hierarchical(
    table, method, observed_level, unidentified
):
    """Without the reference level, the intercept is unidentified too."""
    table.loc[table.id == 1, "kind"] = observed_level
    fit = fit_table(table, method=method)
    missing_columns = fit.subjects.columns[fit.subjects.iloc[0].isna()].tolist()
    assert missing_columns == ([] if method == "hierarchical" else unidentified)
    assert fit.subjects[1:].notna().all(axis=None)
    assert np.isfinite(fit.group.estimate).all()
    assert has_warning(fit, "weights are missing") == (method != "hierarchical")
    assert fit.trials.prediction[fit.trials.scored == 1].notna().all()
    if observed_level == "a":
        assert -fit.model.log_likelihood(fit.subjects) == pytest.approx(fit.subjects.nll, rel=1e-6)


@parametrize_methods
def test_interleaved_subjects_get_the_same_fit(table, method):
    interleaved_table = table.iloc[np.lexsort([-table.id, table.groupby("id").cumcount()])]
    fit, expected = fit_table(interleaved_table, method=method), fit_table(table, method=method)
    assert fit.subjects.equals(expected.subjects)
    assert fit.trials.equals(expected.trials.loc[interleaved_table.index].reset_index(drop=True))


@parametrize_methods
@pytest.mark.parametrize("family", ["normal", "lognormal", "shifted-lognormal", "gamma"])
def test_fit_is_equivariant_to_units(table, method, family):
    options = {"family": family, "method": method, "group": "age"}
    fit = fit_table(table, **options)
    rescaled_fit = fit_table(
        table.assign(rt=table.rt / 1000, x=table.x * 1e6, age=table.age * 365), **options
    )
    converted_estimates = rescaled_fit.subjects.assign(
        x=rescaled_fit.subjects.x * 1e6,
        nll=rescaled_fit.subjects.nll + rescaled_fit.subjects.n * np.log(1000),
    )
    if family == "normal":
        converted_estimates[["sigma", "sr", "intercept", "x", "kind=b"]] *= 1000
    else:
        converted_estimates["intercept"] += np.log(1000)
    pd.testing.assert_frame_equal(converted_estimates, fit.subjects, rtol=1e-4, atol=1e-6)
    is_slope = fit.group.term == "age"
    assert rescaled_fit.group.p[is_slope].tolist() == pytest.approx(
        fit.group.p[is_slope].tolist(), abs=1e-4, nan_ok=True
    )


def test_large_covariate_offset_preserves_precision(table):
    original_fit, shifted_fit = (
        fit_table(table.assign(x=table.x + offset), method="ml") for offset in (0, 1.7e7)
    )
    assert shifted_fit.subjects.x.tolist() == pytest.approx(
        original_fit.subjects.x.tolist(), rel=1e-5
    )


@parametrize_methods
def test_collinear_terms_are_reported(table, method):
    collinear_fit = fit_table(table.assign(twice=2 * table.x), f"{FORMULA} + twice", method=method)
    assert collinear_fit.subjects.equals(fit_table(table, method=method).subjects)
    assert has_warning(
        collinear_fit, '"twice" was left out, because it is exactly collinear with "x"'
    )
    nearly_collinear_table = table.assign(
        near=table.x + np.random.default_rng(1).normal(0, 0.05, len(table))
    )
    assert has_warning(
        fit_table(nearly_collinear_table, f"{FORMULA} + near", method=method),
        'collinear: "x", "near"',
    )


def test_well_conditioned_fit_has_no_warning(table):
    assert fit_table(table, "rt ~ sr(node, alpha=0.25, gamma=0.5) + x", method="ml").warnings == []


def test_influential_rows_are_reported(table):
    is_outlier = table.index % 140 == 50
    fit = fit_table(
        table.assign(z=np.where(is_outlier, 30, table.goal), rt=table.rt * (1 + 2 * is_outlier)),
        f"{FORMULA} + z",
    )
    assert has_warning(fit, 'influential rows dominate the weight of "z": the 8 rows')
    slow_first_rows = table.assign(
        rt=table.rt.sample(frac=1, random_state=1).to_numpy() * (1 + 20 * (table.index % 140 == 0))
    )
    assert has_warning(
        fit_table(slow_first_rows, score_first=True), 'first rows dominate the weight of "sr"'
    )


def test_identifiability_and_convergence_problems_are_reported(table):
    noise_table = table.assign(rt=np.random.default_rng(1).lognormal(6, 0.2, len(table)))
    assert has_warning(fit_table(noise_table), 'Not identified for individuals: .*"sr.gamma"')
    assert has_warning(fit_table(noise_table), '"sr.gamma" is weakly identified')
    assert has_warning(fit_table(noise_table, method="ml"), "lies on a bound for")
    assert has_warning(fit_table(noise_table, method="ml"), "Starts disagree for")
    assert has_warning(
        fit_table(table, "rt ~ sr(node, init=zero, read=surprisal)"), "under 1e-12 on [1-9]"
    )
    with pytest.warns(srkit.FitWarning, match="did not converge in 2 iterations.*`iterations`"):
        assert not fit_table(table, iterations=2).converged


def test_categorical_keeps_its_reference_level_and_list_column_is_ignored(table):
    table = table.assign(block=pd.Categorical(table.block, [1, 0]), notes=[[1]] * len(table))
    assert srkit.Model(table, "rt ~ block").parameters == ["sigma", "intercept", "block=0"]


@pytest.mark.parametrize(
    ("formula", "message", "expected_span"),
    [
        ("rt ~ sr(nod)", 'no column "nod"; did you mean "node"', "nod"),
        ("rt ~ sr(node, gama=0)", 'no setting "gama"; did you mean "gamma"', "gama"),
        ("rt ~ sr(node, gamma=1)", "at least 0 and below 1, not 1", "1"),
        ("rt ~ sr(node, alpha=fast)", "a number or free", "fast"),
        ("rt ~ sr(node, read=suprisal)", 'did you mean "surprisal"', "suprisal"),
        ("rt ~ x + recncy(node)", 'did you mean "recency"', "recncy(node)"),
        ("rt ~ sr(node) + sr(goal)", "name=", "sr(goal)"),
        ("rt ~ sr(node, goal)", "needs a `graph`", "sr(node, goal)"),
        (
            "rt ~ sr(node, lambda=free, bidirectional=true)",
            "needs lambda=0",
            "sr(node, lambda=free, bidirectional=true)",
        ),
        ("rt ~ C(kind, ref=c)", 'no scored row has the level "c"', "c"),
        ("rt ~ C(x)", 'is "x" continuous', "C(x)"),
        ("rt ~ x + (1|id)", "no random effects", "|"),
        ("log(rt) ~ x", "lognormal takes the column itself", "rt"),
        ("rt ~ x + rt", "cannot predict itself", "rt"),
        ("time ~ x", 'no column "time"', "time"),
        ("rt ~ sr(node", "a closing bracket", ""),
    ],
)
def test_formula_error_marks_the_offending_span(table, formula, message, expected_span):
    with pytest.raises(ValueError, match=message) as raised:
        fit_table(table, formula)
    formula_line, carets = str(raised.value).splitlines()[-2:]
    assert formula_line[carets.index("^") : len(carets)] == expected_span


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "lognorm"}, 'did you mean "lognormal"'),
        ({"family": "choice"}, "needs `options`"),
        ({"family": "bernoulli"}, "neither true nor false"),
        ({"lapse": True}, "`lapse` applies only"),
        ({"score": "kind"}, "neither true nor false"),
        ({"subject": "idd"}, '`subject`: there is no column "idd"'),
        ({"subject": "right"}, "needs a value for `subject`"),
        ({"subject": None, "method": "hierarchical"}, "needs several subjects"),
        ({"episode": "x"}, r"no row can be scored \(1,120 at the start of a sequence\)"),
        ({"graph": "karate"}, "apply only to sr"),
        ({"states": range(5)}, 'column "node": in `states`: there is no state "5"'),
        ({"starts": 0}, "from 1 to 1,000"),
    ],
)
def test_invalid_fit_options_are_rejected(table, options, message):
    with pytest.raises(ValueError, match=message):
        fit_table(table, **options)


def test_stray_text_in_a_numeric_column_is_rejected(table):
    table["x"] = table.x.astype(object).mask(table.index == 5, "?")
    with pytest.raises(ValueError, match=r'row 6, column "x": "\?" is not a number'):
        fit_table(table)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"sigma": 1, "intercept": 0}, 'the parameters have no value for "x"'),
        ({"sigma": 1, "intercept": 0, "x": 0, "sigm": 1}, 'did you mean "sigma"'),
        ([0, 1, 1], '"sigma" must be above 0'),
        ([1, 1], "one column for each"),
        ([1e-300, 0, 0], "too small to represent"),
        (
            pd.DataFrame({"id": [1], "sigma": 1, "intercept": 0, "x": 0}),
            'no row for the subject "2"',
        ),
    ],
)
def test_invalid_parameters_are_rejected(table, parameters, message):
    with pytest.raises(ValueError, match=message):
        srkit.Model(table, "rt ~ x", subject="id").log_likelihood(parameters)


@pytest.mark.parametrize("term", ["x", "sr(node, goal)", "sr(node, option, read=entropy)"])
def test_choice_term_that_is_constant_across_options_is_rejected(choices, term):
    with pytest.raises(ValueError, match="the same for every option"):
        srkit.Model(
            choices, f"y ~ sr(option, goal, name=near) + {term}", options=OPTIONS, graph=RING
        )


def generate_random_case(rng):
    """Return a small degenerate table, with a random formula and random options."""
    subject_count, row_count = rng.integers(1, 6), rng.choice([2, 5, 12, 40])
    table = pd.concat(
        [
            reference_models.simulate_design(rng, row_count).assign(id=subject)
            for subject in range(subject_count)
        ],
        ignore_index=True,
    )
    table["x"] *= 10.0 ** rng.choice([-90, -5, 0, 0, 0, 8, 90])
    family = str(
        rng.choice(["normal", "lognormal", "shifted-lognormal", "gamma", "bernoulli", "choice"])
    )
    options = {
        "family": family,
        "subject": "id",
        "seed": 1,
        "score_first": bool(rng.integers(2)),
    }
    options["method"] = str(rng.choice(["hierarchical", "ml", "pooled"]))
    if family == "choice":
        table["y"], options["options"] = (
            reference_models.sample_choices(rng, table, 0 * table[OPTIONS].to_numpy()),
            OPTIONS,
        )
    elif family == "bernoulli":
        table["y"] = rng.random(len(table)) < rng.choice([0, 0.1, 0.5])
    else:
        table["y"] = rng.choice([1, 2, 3, rng.lognormal(0, 5)], len(table)) * 10.0 ** rng.choice(
            [-60, 0, 0, 60]
        )
    options["lapse"] = family in ("bernoulli", "choice") and bool(rng.integers(2))
    for column in "y", "node", "x", "kind":
        table[column] = table[column].mask(rng.random(len(table)) < rng.choice([0, 0, 0.3]))
    terms = [
        "sr(s, lambda=free, trace=accumulating)",
        "recency(s)*kind",
        "sr(s, goal, name=g, read=surprisal)",
        "x:s",
        "C(s)",
    ]
    chosen_terms = rng.choice(terms, rng.integers(1, 3), replace=False)
    formula = re.sub(r"\bs\b", "option" if family == "choice" else "node", " + ".join(chosen_terms))
    return table, f"y ~ {formula}", options | ({"graph": RING} if "goal" in formula else {})


def check_random_cases(seeds, **estimator_options):
    fitted_seeds = []
    for seed in seeds:
        table, formula, options = generate_random_case(np.random.default_rng(seed))
        try:
            fit = srkit.fit(table, formula, **options | estimator_options)
        except ValueError:
            continue
        has_likelihood = fit.subjects.status.isin(["ok", "bound", "separated", "not converged"])
        assert np.isfinite(fit.subjects.nll).tolist() == has_likelihood.tolist(), seed
        assert has_likelihood.all() or fit.warnings, seed
        assert not np.isinf(fit.group.select_dtypes(float)).any(axis=None), seed
        assert not re.search(r"\b(NaN|inf)\b", str(fit)), seed
        fit.save("fit")
        assert srkit.load("fit").subjects.equals(fit.subjects), seed
        fitted_seeds.append(seed)
    assert len(fitted_seeds) > len(seeds) / 2


def test_random_degenerate_data_gives_a_finite_fit_or_an_error():
    check_random_cases(range(60))


@pytest.mark.parametrize(
    "seeds", [range(20), pytest.param(range(20, 500), marks=pytest.mark.slow)], ids=["few", "many"]
)
@pytest.mark.parametrize(
    "options",
    [
        {"method": "map", "starts": 2},
        {"method": "bayes", "chains": 1, "warmup": 10, "draws": 10},
        {"method": "bayes", "prior_only": True, "draws": 10},
    ],
    ids=["map", "bayes", "prior_only"],
)
def test_random_degenerate_data_with_priors_gives_a_finite_fit_or_an_error(options, seeds):
    check_random_cases(seeds, **options)


@pytest.mark.slow
def test_random_degenerate_data_gives_a_finite_fit_or_an_error_over_many_seeds():
    check_random_cases(range(60, 2000))


def test_choice_term_interaction_adds_a_weight_per_level(choices):
    model = srkit.Model(choices, "y ~ sr(option, goal) * kind", options=OPTIONS, graph=RING)
    assert model.parameters == ["sr.gamma", "sr", "sr:kind=b"]


def test_missing_episode_is_rejected_only_on_rows_with_a_response(table):
    table = table.astype({"block": float})
    table.loc[5, "block"] = np.nan
    with pytest.raises(ValueError, match=r'row 6, column "block": .* value for `episode`'):
        srkit.Model(table, FORMULA, subject="id", episode="block")
    table.loc[5, "rt"] = np.nan
    assert srkit.Model(table, FORMULA, subject="id", episode="block").subjects
