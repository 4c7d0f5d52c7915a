"""Recovery statistics, against closed forms and ordinary fits."""

import numpy as np
import pandas as pd
import pytest
import reference_models
from scipy import special, stats

import srkit

X = np.linspace(-1, 1, 12)
RT_FORMULA = "rt ~ sr(node) + recency(node)"
TRUTH = {"sr.alpha": 0.2, "sr.gamma": 0.6, "recency.alpha": 0.3, "sigma": 0.1}
TRUTH |= {"sr": -2, "recency": -0.5, "intercept": 6}
SPREAD = {"sr.alpha": 0.3, "sr.gamma": 0.3, "recency.alpha": 0.3, "sigma": 0.15}
SPREAD |= {"sr": 0.4, "recency": 0.15, "intercept": 0.15}


def simulate_design(subject_count, row_count, seed=0):
    rng = np.random.default_rng(seed)
    ages = rng.uniform(8, 25, subject_count).round(1)
    tables = (
        reference_models.simulate_design(rng, row_count).assign(id=subject, age=age)
        for subject, age in enumerate(ages)
    )
    return pd.concat(tables, ignore_index=True)


def get_indexed_table(recovery, kind="parameters", by=("parameter", "term")):
    return recovery.to_frame(kind).set_index(list(by))


def is_within_sampling_error(proportion, expected, count):
    """Allow four standard errors, which a correct result exceeds once in 16,000 seeds."""
    return abs(proportion - expected) < 4 * np.sqrt(expected * (1 - expected) / count)


@pytest.fixture(scope="module")
def fits():
    options = {"family": "lognormal", "subject": "id"}
    trials = srkit.simulate(
        simulate_design(8, 150), RT_FORMULA, parameters=TRUTH, seed=1, **options
    )
    formulas = {"full": RT_FORMULA, "recency": "rt ~ recency(node)"}
    return {
        name: srkit.fit(trials, formula, group="age", method="hierarchical", **options)
        for name, formula in formulas.items()
    }


def test_regression_rmse_coverage_and_power_match_theory():
    truth = {"intercept": 1, "x": 0.8, "sigma": 1}
    actual = get_indexed_table(
        srkit.recover({"x": X}, "y ~ x", parameters=truth, replicates=4000, seed=1)
    )
    slope, se = actual.loc[("x", "mean")], 1 / np.linalg.norm(X)
    critical_value, noncentral_t = stats.t.isf(0.025, 10), stats.nct(10, 0.8 / se)
    assert slope.truth == pytest.approx(0.8)
    assert abs(slope.bias) < 4 * se / np.sqrt(4000)
    assert slope.rmse == pytest.approx(se, rel=4 / np.sqrt(8000))
    assert is_within_sampling_error(slope.coverage, 0.95, 4000)
    assert is_within_sampling_error(
        slope.power, noncentral_t.sf(critical_value) + noncentral_t.cdf(-critical_value), 4000
    )


@pytest.mark.parametrize("method", ["ml", "hierarchical"])
def test_power_by_sample_size_matches_a_t_test(method):
    trials = pd.DataFrame({"id": np.repeat(range(10), 48), "x": np.tile(X, 40)})
    options = {"parameters": {"intercept": 0, "x": 0.5, "sigma": 1}, "spread": {"x": 1}}
    recovery = srkit.recover(
        trials,
        "y ~ x",
        subject="id",
        method=method,
        sizes=[6, 25],
        replicates=600,
        seed=2,
        **options,
    )
    spread = np.sqrt(1 + 1 / (4 * X @ X))
    for sample_size in 6, 25:
        critical_value, noncentral_t = (
            stats.t.isf(0.025, sample_size - 1),
            stats.nct(sample_size - 1, 0.5 * sample_size**0.5 / spread),
        )
        power = get_indexed_table(recovery, "power", ["size", "test"]).power[sample_size, "x"]
        assert is_within_sampling_error(
            power, noncentral_t.sf(critical_value) + noncentral_t.cdf(-critical_value), 600
        )
    actual = get_indexed_table(recovery, by=["size", "parameter"]).loc[(25, "x")]
    assert actual.correlation == pytest.approx(1 / spread, abs=0.005)


def test_summary_matches_the_replicate_and_subject_tables(fits):
    overrides = {"sr": -1, "sr.gamma~age": 0.05}
    recovery = srkit.recover(
        fits["full"], parameters=overrides, spread=SPREAD, replicates=5, seed=3
    )
    actual, replicates = get_indexed_table(recovery), recovery.to_frame("replicates")
    truth = fits["full"].group.set_index(["parameter", "term"]).estimate
    truth["sr", "mean"], truth["sr.gamma", "age"] = -1, 0.05
    assert actual.truth.to_numpy() == pytest.approx(truth.to_numpy())
    replicates["residual"] = replicates.estimate - replicates.truth
    assert replicates.covers.eq(
        replicates.residual.abs() < stats.t.isf(0.025, 6) * replicates.se
    ).all()
    parameter_groups = replicates.groupby(["parameter", "term"], sort=False)
    assert actual.bias.to_numpy() == pytest.approx(parameter_groups.residual.mean().to_numpy())
    assert actual.coverage.to_numpy() == pytest.approx(parameter_groups.covers.mean().to_numpy())

    subjects = recovery.to_frame("subjects").query("parameter == 'sr.gamma'")
    ages = simulate_design(8, 150).groupby("id").age.first()
    correlations, partial_correlations = [], []
    for _, rows in subjects.groupby("replicate"):
        pairs, age = rows[["truth", "estimate"]].to_numpy(), ages[rows.id].to_numpy()
        correlations.append(np.corrcoef(pairs.T)[0, 1])
        residuals = pairs - np.vander(age, 2) @ np.polyfit(age, pairs, 1)
        partial_correlations.append(np.corrcoef(residuals.T)[0, 1])
    gamma = actual.loc[("sr.gamma", "mean")]
    assert [gamma.correlation, gamma.partial_correlation] == pytest.approx(
        [np.mean(correlations), np.mean(partial_correlations)]
    )


def test_true_subject_values_come_from_a_table_or_an_ml_fit():
    trials = pd.DataFrame({"id": np.repeat(["a", "b", "c"], 12), "x": np.tile(X, 3)})
    subject_values = pd.DataFrame(
        {"id": ["c", "a", "b"], "x": [3.0, 1, 2], "intercept": 0, "sigma": 0.01}
    )
    model = srkit.Model(trials, "y ~ x", subject="id")
    fit = srkit.fit(model.simulate(subject_values, seed=1), "y ~ x", subject="id", method="ml")
    for recovery, values in (
        (srkit.recover(model, parameters=subject_values, method="ml", replicates=2), [1, 2, 3]),
        (srkit.recover(fit, replicates=2), fit.subjects.x.tolist()),
    ):
        actual = recovery.to_frame("subjects").query("parameter == 'x'")
        assert actual.id.tolist() == 2 * ["a", "b", "c"]
        assert actual.truth.tolist() == pytest.approx(2 * values)
        assert actual.estimate.tolist() == pytest.approx(2 * values, abs=0.03)


def test_shift_is_recovered_as_a_fraction_of_the_simulated_minimum():
    truth = {"shift": 0.5, "sigma": 1, "intercept": 5}
    trials = pd.DataFrame({"y": np.full(5000, 400.0)})
    recovery = srkit.recover(
        trials, "y ~ 1", family="shifted-lognormal", parameters=truth, replicates=5, seed=1
    )
    shifts = recovery.to_frame("subjects").query("parameter == 'shift'")
    assert shifts.truth.between(0.95, 1).all()
    assert shifts.estimate.tolist() == pytest.approx(shifts.truth.tolist(), abs=0.01)


def test_distinct_models_give_a_diagonal_confusion_matrix(fits):
    recovery = srkit.recover(fits, replicates=6, seed=1)
    assert recovery.to_frame().share.tolist() == [1, 0, 0, 1]


def test_confusion_matrix_counts_the_lowest_criteria():
    trials = {"x": X, "y": 0.4 * X + np.tile([1, -1, -1, 1], 3)}
    candidates = {"flat": srkit.fit(trials, "y ~ 1"), "line": srkit.fit(trials, "y ~ x")}
    recovery = srkit.recover(candidates, replicates=2000, seed=1)
    scores, actual = (
        recovery.to_frame("scores"),
        get_indexed_table(recovery, None, ["simulated", "fitted"]),
    )
    best_scores = scores.loc[scores.groupby(["simulated", "replicate"]).bic.idxmin()]
    counts = pd.crosstab(best_scores.simulated, best_scores.fitted)
    assert actual.share.unstack().to_numpy() == pytest.approx(counts.to_numpy() / 2000)
    assert actual.inversion.unstack().to_numpy() == pytest.approx(
        (counts / counts.sum()).to_numpy()
    )
    # With no slope, BIC prefers one when 12·log(1 + F/10) exceeds log 12.
    assert is_within_sampling_error(
        actual.share["flat", "line"], stats.f.sf(10 * (12 ** (1 / 12) - 1), 1, 10), 2000
    )


def test_candidate_model_learns_from_the_simulated_choices():
    options = {"options": reference_models.OPTIONS, "subject": "id", "method": "ml"}
    perseveration = "choice ~ repeat(option) + numeric(option)"
    model = srkit.Model(
        simulate_design(3, 200), perseveration, options=reference_models.OPTIONS, subject="id"
    )
    trials = model.simulate({"repeat": 3, "option": 0.3}, seed=1)
    candidates = [
        srkit.fit(trials, formula, **options)
        for formula in (perseveration, "choice ~ numeric(option)")
    ]
    recovery = srkit.recover(candidates, replicates=40, seed=1)
    assert recovery.to_frame().share.tolist() == [1, 0, 0, 1]
    actual = get_indexed_table(recovery, by=["model", "parameter"]).loc[(perseveration, "repeat")]
    assert abs(actual.bias) < 0.1 * actual.truth


def test_value_terms_are_recovered_on_the_observed_history():
    steps = srkit.run("two-step", agent="q-learning", beta=5, runs=12, seed=1, log=True).steps
    formula = "action ~ mf_value(state, reward, next=next, gamma=1)"
    options = {"options": ["option1", "option2"], "subject": "run", "episode": "episode"}
    truth, spread = {"mf_value.alpha": 0.3, "mf_value": 4}, {"mf_value": 1.5}
    recovery = srkit.recover(
        steps,
        formula,
        parameters=truth,
        spread=spread,
        replicates=20,
        seed=1,
        method="hierarchical",
        **options,
    )
    actual = get_indexed_table(recovery, by=["parameter"])
    assert "followed the real choices" in recovery.summary
    assert actual.correlation["mf_value"] > 0.8
    assert (actual.bias.abs() < [0.1, 0.4]).all()


def test_likelihood_ratio_statistic_matches_two_ordinary_fits(fits):
    evidences = srkit.compare(fits).log_evidence
    for null_options in {"test": "sr"}, {"null": fits["recency"]}:
        recovery = srkit.recover(fits["full"], replicates=19, seed=1, **null_options)
        (actual,) = recovery.to_frame().itertuples()
        assert actual.statistic == pytest.approx(2 * (evidences[0] - evidences[1]))
        assert (actual.p, actual.critical) == (0.05, recovery.to_frame("null").statistic.max())


def test_null_is_chi_squared_only_with_fixed_rates():
    trials = simulate_design(1, 300).assign(y=np.random.default_rng(1).normal(size=300))
    rejection_rates = {}
    for term in "sr(node, alpha=0.2, gamma=0.5)", "sr(node)":
        recovery = srkit.recover(
            srkit.fit(trials, f"y ~ {term}"), test="sr", replicates=300, seed=1
        )
        null_statistics, observed_row = (
            recovery.to_frame("null").statistic,
            recovery.to_frame().iloc[0],
        )
        assert observed_row.p == (1 + (null_statistics >= observed_row.statistic).sum()) / 301
        rejection_rates[term] = (null_statistics > stats.chi2.isf(0.05, 1)).mean()
        if "alpha" in term:
            assert (
                stats.kstest(297 * np.expm1(null_statistics / 299), stats.f(1, 297).cdf).pvalue
                > 1e-4
            )
    assert rejection_rates["sr(node)"] > 0.15


@pytest.mark.parametrize("method", ["ml", "hierarchical"])
def test_single_term_is_tested_against_uniform_choice(method):
    options = {"options": reference_models.OPTIONS, "subject": "id", "graph": reference_models.RING}
    formula = "choice ~ sr(option, goal, gamma=0.5)"
    trials = srkit.simulate(
        simulate_design(4, 60), formula, parameters={"sr": 4}, seed=1, **options
    )
    fit = srkit.fit(trials, formula, method=method, **options)
    uniform_nll = np.log(trials[reference_models.OPTIONS].count(axis=1)).sum()
    scores = srkit.compare({"a": fit, "b": fit})
    model_nll = scores.nll[0] if method == "ml" else -scores.log_evidence[0]
    actual = srkit.recover(fit, test="sr", replicates=19, seed=1).to_frame()
    assert actual.statistic[0] == pytest.approx(2 * (uniform_nll - model_nll))


def test_power_equals_the_significance_level_under_the_null():
    truth = {"sr": 0, "sigma": 1, "intercept": 0}
    formula = "y ~ sr(node, alpha=0.2, gamma=0.5)"
    recovery = srkit.recover(
        simulate_design(1, 40), formula, test="sr", parameters=truth, replicates=3000, seed=1
    )
    # The null distribution is simulated too, which doubles the variance.
    assert is_within_sampling_error(recovery.to_frame("power").power[0], 0.05, 1500)


def test_failed_fits_and_low_coverage_are_reported():
    truth = {"intercept": 3, "sigma": 3}
    positive_data = {"y": np.abs(np.random.default_rng(1).normal(3, 3, 30))}
    candidates = {
        name: srkit.fit(positive_data, "y ~ 1", family=name) for name in ("normal", "lognormal")
    }
    with pytest.warns(srkit.FitWarning, match=r"of 80 fits failed \(no subject's likelihood"):
        recovery = srkit.recover(candidates, replicates=20, seed=1)
    scores = recovery.to_frame("scores")
    assert scores[scores.bic.isna()].fitted.unique().tolist() == ["lognormal"]
    # With three rows, maximum likelihood severely underestimates sigma.
    short_subjects = pd.DataFrame({"id": np.repeat(range(30), 3)})
    biased_recovery = srkit.recover(
        short_subjects, "y ~ 1", subject="id", method="ml", parameters=truth, seed=1
    )
    assert biased_recovery.warnings[0].startswith(
        'The 95% confidence intervals have too low a coverage for "sigma".'
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"replicates": 0}, "`replicates` must be from 1"),
        ({"sizes": [2, 10]}, "`sizes` must be from 3 to 100,000 subjects, not 2"),
        ({"sizes": [10.5]}, "`sizes` must be positive integers"),
        ({"test": "recensy"}, 'no learned term "recensy"; did you mean "recency"'),
        ({"parameters": {"sr.gama": 0.5}}, 'did you mean "sr.gamma"'),
        ({"parameters": {"sr.gamma": 0.995}}, "only up to 0.99"),
        ({"parameters": {"sr~sex": 1}}, '"sex" is not a covariate'),
        ({"parameters": {"sigma": -1}}, '"sigma" must be above 0'),
        ({"spread": {"sr": -1}}, "must be 0 or more"),
        ({"spread": [1]}, "`spread` must be a dict"),
        ({"family": "normal"}, "a fit has its own model"),
        ({"method": "ml", "iterations": 3}, "applies only to `method` hierarchical"),
        ({"executor": 4}, "`executor` must be a Dask client"),
    ],
)
def test_invalid_recovery_options_are_rejected(fits, options, message):
    with pytest.raises(ValueError, match=message):
        srkit.recover(fits["full"], **options)


def test_incompatible_recovery_inputs_are_rejected(fits):
    other = srkit.fit({"y": [1, 2, 4]}, "y ~ 1")
    with pytest.raises(ValueError, match="cannot be compared: they were fitted to different rows"):
        srkit.recover([fits["full"], other], method="ml")
    with pytest.raises(ValueError, match="apply to one model"):
        srkit.recover(fits, test="sr")
    with pytest.raises(ValueError, match="a formula needs `parameters`"):
        srkit.recover(fits["full"].model)
    with pytest.raises(ValueError, match="has more parameters than"):
        srkit.recover(fits["recency"], null=fits["full"])
    with pytest.raises(
        ValueError, match=r'the parameters have no value for "sr\.alpha", "sr\.gamma"'
    ):
        srkit.recover(fits["full"].model, parameters={"sr": 1})
    with pytest.raises(ValueError, match="every fit failed: a hierarchical fit needs several"):
        srkit.recover(other, method="hierarchical")
    with pytest.raises(MemoryError, match="1,000,000 replicates"):
        srkit.recover(fits["full"], replicates=10**6, sizes=10**5)


def test_held_out_subject_likelihood_matches_numerical_integration():
    rng = np.random.default_rng(1)
    trials = pd.DataFrame({"id": np.repeat(range(12), 200), "x": rng.normal(size=2400)})
    trials["y"] = rng.random(2400) < special.expit(rng.normal(0.5, 1, 12))[trials.id]
    options = {"family": "bernoulli", "subject": "id"}
    candidates = {
        formula: srkit.fit(trials, formula, method="hierarchical", **options)
        for formula in ("y ~ 1", "y ~ x")
    }
    actual = srkit.compare(candidates, folds=12, by_subject=True).set_index(["model", "id"])
    grid = np.linspace(-8, 8, 4001)
    for subject, responses in trials.groupby("id").y:
        group = srkit.fit(
            trials[trials.id != subject], "y ~ 1", method="hierarchical", **options
        ).group.iloc[0]
        log_joint = responses.sum() * special.log_expit(grid) + (
            ~responses
        ).sum() * special.log_expit(-grid)
        log_joint += stats.norm.logpdf(grid, group.estimate, np.sqrt(group.variance))
        integral = special.logsumexp(log_joint) + np.log(grid[1] - grid[0])
        assert actual.held_out["y ~ 1", subject] == pytest.approx(integral, abs=0.02)
    subject_scores, totals = actual.held_out.unstack(0), srkit.compare(candidates, folds=12)
    assert totals.held_out.tolist() == pytest.approx(subject_scores.sum().tolist())
    assert totals.held_out_se.max() == pytest.approx(
        subject_scores.diff(axis=1).std().max() * np.sqrt(12)
    )


def test_ml_cross_validation_holds_out_rows_within_subjects():
    trials = simulate_design(2, 23).assign(y=np.random.default_rng(1).normal(size=46))
    candidates = {
        formula: srkit.fit(trials, formula, subject="id", method="ml")
        for formula in ("y ~ x", "y ~ 1")
    }
    actual = (
        srkit.compare(candidates, folds=23, by_subject=True).set_index(["model", "id"]).held_out
    )
    for subject, rows in trials.groupby("id"):
        total = 0
        for row in rows.index:
            training_rows, test_rows = rows.drop(row), rows.loc[[row]]
            predict_response = np.poly1d(np.polyfit(training_rows.x, training_rows.y, 1))
            total += stats.norm.logpdf(
                test_rows.y,
                predict_response(test_rows.x),
                (training_rows.y - predict_response(training_rows.x)).std(ddof=0),
            ).sum()
        assert actual["y ~ x", subject] == pytest.approx(total)
    with pytest.raises(ValueError, match="with 23 scored rows, `folds` must be from 2 to that"):
        srkit.compare(candidates, folds=24)


def test_folds_are_not_aliased_with_an_alternating_design():
    rng = np.random.default_rng(1)
    trials = pd.DataFrame({"id": np.repeat(range(20), 40), "x": np.tile([0, 1], 400)})
    trials["odd"] = trials.id % 2
    trials["y"] = trials.x + 2 * trials.odd + rng.normal(0, 0.3, 20)[trials.id]
    trials["y"] += rng.normal(0, 0.5, 800)
    ml_fits = [
        srkit.fit(trials, formula, subject="id", method="ml") for formula in ("y ~ x", "y ~ 1")
    ]
    hierarchical_fits = {
        str(group): srkit.fit(trials, "y ~ x", subject="id", group=group, method="hierarchical")
        for group in ("odd", None)
    }
    for fits in ml_fits, hierarchical_fits:
        worse_model = srkit.compare(fits, folds=2).iloc[1]
        assert worse_model.held_out_difference < -2 * worse_model.held_out_se < 0


def test_subject_sampling_is_stratified_by_group():
    trials = pd.DataFrame({"id": np.repeat(range(12), 12)}).assign(
        ill=lambda rows: rows.id % 4 == 0
    )
    options = {"subject": "id", "group": "ill", "parameters": {"intercept": 9, "sigma": 1}}
    recovery = srkit.recover(
        trials, "y ~ 1", sizes=4, replicates=30, seed=1, method="hierarchical", **options
    )
    sampled_subjects = recovery.to_frame("subjects").query("parameter == 'sigma'")
    assert (sampled_subjects.id % 4 == 0).groupby(sampled_subjects.replicate).sum().eq(1).all()
    assert sampled_subjects.id.nunique() == 12


def test_spread_overrides_subject_variation_and_residual_variation_warns():
    trials = simulate_design(6, 50).assign(y=np.random.default_rng(1).normal(size=300))
    fit = srkit.fit(trials, "y ~ sr(node, alpha=0.2, gamma=0.5)", subject="id", method="ml")
    options = {"test": "sr", "parameters": {"sr": 0}, "replicates": 19, "seed": 1}
    assert 'Subjects still differ in "sr"' in srkit.recover(fit, **options).warnings[0]
    recovery = srkit.recover(fit, spread={"sr": 0}, **options)
    assert recovery.to_frame("subjects").query("parameter == 'sr'").truth.abs().max() < 1e-12
    assert recovery.warnings == []


def test_power_standard_error_matches_its_variation_over_seeds():
    formula, truth = "y ~ sr(node, alpha=0.2, gamma=0.5)", {"sr": 3, "sigma": 1, "intercept": 0}
    model = srkit.Model(simulate_design(1, 40), formula)
    recoveries = [
        srkit.recover(model, test="sr", parameters=truth, seed=seed) for seed in range(150)
    ]
    powers = pd.concat(recovery.to_frame("power") for recovery in recoveries)
    assert 0.2 < powers.power.mean() < 0.8
    assert np.sqrt((powers.se**2).mean()) == pytest.approx(powers.power.std(), rel=0.25)


@pytest.mark.slow
def test_confidence_intervals_have_nominal_coverage():
    options = {"family": "lognormal", "subject": "id", "group": "age", "spread": SPREAD}
    truth = TRUTH | {"sr.gamma~age": 0.05, "intercept~age": -0.02}
    recovery = srkit.recover(
        simulate_design(40, 600),
        RT_FORMULA,
        parameters=truth,
        replicates=200,
        seed=1,
        method="hierarchical",
        **options,
    )
    coverage = recovery.to_frame().coverage
    print(f"coverage: mean {coverage.mean():.3f}, lowest {coverage.min():.3f}")
    assert len(coverage) == 14
    assert 0.92 <= coverage.mean() <= 0.98
    assert coverage.min() >= 0.88


@pytest.mark.slow
def test_simulated_null_test_has_nominal_type_1_error():
    trials, rng = simulate_design(20, 300), np.random.default_rng(1)
    options = {"family": "lognormal", "subject": "id"}

    def fit_null_sample():
        """Return both fits to new subjects, simulated in NumPy with recency and no SR effect."""
        times = []
        for _, nodes in trials.groupby("id").node:
            alpha, trace, recencies = special.ndtr(rng.normal(-0.5, 0.3)), np.full(6, 1 / 6), []
            for node in nodes:
                recencies.append(trace[node])
                trace = (1 - alpha) * trace + alpha * (np.arange(6) == node)
            mean = rng.normal(6, 0.15) + rng.normal(-0.5, 0.15) * np.array(recencies)
            times.extend(rng.lognormal(mean, np.exp(rng.normal(-2.3, 0.15))))
        data = trials.assign(rt=times)
        return [
            srkit.fit(data, formula, method="hierarchical", **options)
            for formula in (RT_FORMULA, "rt ~ recency(node)")
        ]

    test = srkit.recover(fit_null_sample()[0], test="sr", replicates=500, seed=1).to_frame()
    ratios = np.array(
        [-2 * srkit.compare(fit_null_sample()).log_evidence.diff()[1] for _ in range(200)]
    )
    print(f"rejected {(ratios > test.critical[0]).mean():.3f} above {test.critical[0]:.2f}")
    assert 0.02 <= (ratios > test.critical[0]).mean() <= 0.09
