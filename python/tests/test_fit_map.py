"""Maximum a posteriori fits, against SciPy's optimiser and closed forms."""

import numpy as np
import pandas as pd
import pytest
import reference_models
from reference_models import OPTIONS, RING, Successor
from scipy import optimize, special, stats

import srkit

RIDGE_PRIOR = "intercept=normal(1,0.5),x=normal(0.2,0.1),sigma=uniform(0.999999999,1.000000001)"
RIDGE_MEANS, RIDGE_SDS = np.array([1, 0.2]), np.array([0.5, 0.1])


def fit_map(table, formula, **options):
    return srkit.fit(table, formula, **{"subject": "id", "method": "map", "seed": 1} | options)


def minimize_objective(compute_objective, start, bounds):
    options = {"ftol": 1e-15, "gtol": 1e-8}
    return optimize.minimize(
        compute_objective, start, method="L-BFGS-B", jac="3-point", bounds=bounds, options=options
    )


def assert_matches_scipy(subject, compute_log_likelihood, densities, start, bounds):
    """`densities` maps each parameter, in the order of `start`, to its prior or to None."""

    def compute_objective(values):
        pairs = zip(densities.values(), values, strict=True)
        log_prior = sum(density.logpdf(value) for density, value in pairs if density)
        return -compute_log_likelihood(*values) - log_prior

    optimum = minimize_objective(compute_objective, start, bounds)
    estimates = subject[list(densities)].to_numpy(float)
    assert subject.objective == pytest.approx(optimum.fun, abs=1e-6)
    assert estimates == pytest.approx(optimum.x, abs=1e-3)
    assert subject.nll == pytest.approx(-compute_log_likelihood(*estimates), abs=1e-8)


def solve_ridge(rows):
    """Return the posterior mean and covariance of the weights under `RIDGE_PRIOR`."""
    design = np.column_stack([np.ones(len(rows)), rows.x])
    covariance = np.linalg.inv(design.T @ design + np.diag(RIDGE_SDS**-2))
    return covariance @ (design.T @ rows.y + RIDGE_MEANS / RIDGE_SDS**2), covariance


@pytest.fixture
def study():
    return reference_models.simulate_study(subjects=3, rows=100)


@pytest.fixture
def regressions():
    """Three subjects whose covariate x is not centred."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"id": np.repeat(range(3), 20), "x": rng.normal(3, 1, 60)})
    return table.assign(y=rng.normal(0.5 + 0.6 * table.x))


@pytest.fixture
def separated_trials():
    """The responses of subject 0 are separated by x, and those of subjects 1 and 2 are not."""
    x = np.linspace(-1, 1, 12)
    responses = [x > 0, np.arange(12) % 2 == 0, np.arange(12) % 3 == 0]
    return pd.DataFrame(
        {"id": np.repeat(range(3), 12), "x": np.tile(x, 3), "y": np.concatenate(responses)}
    )


def test_reaction_time_fit_matches_scipy(study):
    prior = (
        "sr.alpha=beta(2,5),sr.gamma=beta(3,3),sigma=gamma(2,rate=5),sr=normal(0,1),"
        "x=student-t(3,0,0.05)"
    )
    densities = {
        "sr.alpha": stats.beta(2, 5),
        "sr.gamma": stats.beta(3, 3),
        "sigma": stats.gamma(2, scale=0.2),
        "sr": stats.norm(0, 1),
        "intercept": None,
        "x": stats.t(3, 0, 0.05),
    }
    fit = fit_map(study, "rt ~ sr(node) + x", family="lognormal", prior=prior)
    assert (fit.method, fit.converged) == ("map", True)
    assert list(fit.subjects) == ["id", *densities, "nll", "n", "status", "objective"]
    assert "beta(2, 5) for sr.alpha" in fit.methods
    assert "flat for intercept" in fit.methods
    nodes, x, times = (study[study.id == 2][name].to_numpy() for name in ("node", "x", "rt"))

    def compute_log_likelihood(alpha, gamma, sigma, weight, intercept, slope):
        sr = reference_models.evaluate_sequence(Successor(alpha, gamma), nodes, 0 * nodes)[:, 0]
        predictors = intercept + weight * sr + slope * x
        distribution = reference_models.create_distribution(
            "lognormal", predictors[1:], {"sigma": sigma}
        )
        return distribution.logpdf(times[1:]).sum()

    start, bounds = [0.25, 0.5, 0.15, -1.5, 6.3, 0.1], 3 * [(0.01, 0.98)] + 3 * [(-10, 10)]
    assert_matches_scipy(fit.subjects.iloc[1], compute_log_likelihood, densities, start, bounds)


def test_choice_fit_matches_scipy():
    def compute_values(rows, gamma):
        learner = Successor(gamma=gamma).solve_on_ring()
        return reference_models.evaluate_pairs(learner, rows[OPTIONS], rows.goal)

    rng = np.random.default_rng(2)
    table = reference_models.simulate_design(rng, 200).assign(id=1)
    table["y"] = reference_models.sample_choices(rng, table, 8 * compute_values(table, 0.5), 0.1)
    is_chosen = table[OPTIONS].eq(table.y, axis=0).to_numpy()
    prior = "sr.gamma=beta(2,2),lapse=beta(2,10),sr=gamma(4.82,scale=0.88)"
    densities = {
        "sr.gamma": stats.beta(2, 2),
        "lapse": stats.beta(2, 10),
        "sr": stats.gamma(4.82, scale=0.88),
    }
    options = {"options": OPTIONS, "graph": RING, "lapse": True}
    fit = fit_map(table, "y ~ sr(option, goal)", prior=prior, **options)

    def compute_log_likelihood(gamma, lapse, weight):
        predictors = weight * compute_values(table, gamma)
        probabilities = reference_models.compute_choice_probabilities(predictors, lapse)
        return np.log(probabilities[is_chosen]).sum()

    start, bounds = [0.5, 0.1, 8], [(0.01, 0.98), (0.001, 0.98), (0.1, 50)]
    assert_matches_scipy(fit.subjects.iloc[0], compute_log_likelihood, densities, start, bounds)


def test_normal_priors_give_ridge_regression(regressions):
    fit = fit_map(regressions, "y ~ x", prior=RIDGE_PRIOR)
    expected = np.array([solve_ridge(rows)[0] for _, rows in regressions.groupby("id")])
    assert fit.subjects[["intercept", "x"]].to_numpy() == pytest.approx(expected, abs=1e-6)
    group = fit.group.set_index("parameter").loc[["intercept", "x"]]
    assert group.estimate.tolist() == pytest.approx(expected.mean(0), abs=1e-6)
    assert group.se.tolist() == pytest.approx(stats.sem(expected), abs=1e-6)


def test_one_subject_with_a_prior_defaults_to_map_with_curvature_standard_errors(regressions):
    rows = regressions[regressions.id == 0]
    fit = srkit.fit(rows, "y ~ x", prior="intercept=normal(1,0.5),x=normal(0.2,0.1)")
    assert fit.method == "map"
    group = fit.group.set_index("parameter").loc[["intercept", "x", "sigma"]]
    design, weights = np.column_stack([np.ones(20), rows.x]), group.estimate.to_numpy()[:2]
    variance, residuals = np.exp(2 * group.estimate["sigma"]), rows.y.to_numpy() - design @ weights
    score = design.T @ residuals / variance
    assert variance == pytest.approx(np.mean(residuals**2), rel=1e-6)
    assert score == pytest.approx((weights - RIDGE_MEANS) / RIDGE_SDS**2, abs=1e-4)
    # The Hessian is over the weights and log sigma.
    weight_hessian = design.T @ design / variance + np.diag(RIDGE_SDS**-2)
    hessian = np.block([[weight_hessian, 2 * score[:, None]], [2 * score, 2 * len(rows)]])
    standard_errors = np.sqrt(np.diag(np.linalg.inv(hessian)))
    assert group.se.tolist() == pytest.approx(standard_errors, rel=1e-4)
    half_widths = stats.norm.isf(0.025) * standard_errors
    assert (group.upper - group.estimate).tolist() == pytest.approx(half_widths, rel=1e-4)
    assert group.natural_lower["sigma"] == pytest.approx(np.exp(group.lower["sigma"]))


def test_flat_priors_give_maximum_likelihood(study):
    formula = "rt ~ sr(node, gamma=0.5) + x + kind"
    fit = fit_map(study, formula, family="lognormal", prior="sr.alpha=uniform(0,1)")
    expected = fit_map(study, formula, family="lognormal", method="ml").subjects
    pd.testing.assert_frame_equal(fit.subjects.drop(columns="objective"), expected, rtol=1e-4)
    assert fit.subjects.objective.tolist() == pytest.approx(expected.nll.tolist(), abs=1e-6)


@pytest.mark.parametrize("offset", [0, 2000])
@pytest.mark.parametrize(
    ("prior", "density", "limits", "status"),
    [
        ("gamma(3,rate=20)", stats.gamma(3, scale=0.05), (1e-6, 2), "ok"),
        ("uniform(-1,0.1)", stats.uniform(-1, 1.1), (-1, 0.1), "bound"),
        ("uniform(2,3)", stats.uniform(2, 1), (2, 3), "bound"),
    ],
)
def test_bounded_slope_maximises_the_profile_posterior(
    regressions, offset, prior, density, limits, status
):
    rows = regressions[regressions.id == 0].assign(x=lambda rows: rows.x + offset)

    def compute_objective(slope):
        residuals = rows.y - slope * rows.x
        log_likelihood = stats.norm.logpdf(residuals, *stats.norm.fit(residuals)).sum()
        return -log_likelihood - density.logpdf(slope)

    optimum = optimize.minimize_scalar(compute_objective, bounds=limits, options={"xatol": 1e-10})
    subject = fit_map(rows, "y ~ x", prior=f"x={prior}").subjects.iloc[0]
    assert subject.x == pytest.approx(optimum.x, abs=1e-5)
    assert subject.intercept == pytest.approx((rows.y - subject.x * rows.x).mean(), abs=1e-5)
    assert subject.objective == pytest.approx(optimum.fun, abs=1e-5)
    assert subject.status == status


@pytest.mark.parametrize("offset", [0, 50, 2000])
def test_bounded_intercept_refers_to_the_uncentred_origin(regressions, offset):
    rows = regressions[regressions.id == 0].assign(x=lambda rows: rows.x + offset)
    design = np.column_stack([np.ones(20), rows.x])
    expected = optimize.lsq_linear(design, rows.y, ([5, -np.inf], [6, np.inf]), "bvls").x
    subject = fit_map(rows, "y ~ x", prior="intercept=uniform(5,6)").subjects.iloc[0]
    assert subject[["intercept", "x"]].tolist() == pytest.approx(expected, rel=1e-4)
    assert subject.status == "bound"


def test_default_priors_match_their_definition(regressions):
    response_sd, x_mean = regressions.y.std(ddof=0), regressions.x.mean()
    densities = {
        "sigma": None,
        "intercept": stats.norm(regressions.y.mean(), 2.5 * response_sd),
        "x": stats.norm(0, response_sd / regressions.x.std(ddof=0)),
    }
    regressions["x"] -= x_mean
    rows = regressions[regressions.id == 1]
    assert_matches_scipy(
        fit_map(regressions, "y ~ x").subjects.iloc[1],
        lambda sigma, intercept, x: stats.norm.logpdf(rows.y, intercept + x * rows.x, sigma).sum(),
        densities,
        [1, 0, 0],
        [(0.1, 10), (-10, 10), (-10, 10)],
    )


@pytest.mark.parametrize("family", ["normal", "shifted-lognormal", "gamma", "ex-gaussian"])
def test_default_priors_are_equivariant_to_units(study, family):
    formula = "rt ~ sr(node, gamma=0.5) + x"
    expected = fit_map(study, formula, family=family, starts=2).subjects
    rescaled_study = study.assign(rt=study.rt / 1000, x=1e4 * (study.x + 30))
    actual = fit_map(rescaled_study, formula, family=family, starts=2).subjects
    actual["x"] *= 1e4
    actual["intercept"] += 30 * actual.x
    if family in ("normal", "ex-gaussian"):
        actual[actual.columns.intersection(["sigma", "tau", "sr", "intercept", "x"])] *= 1000
    else:
        actual["intercept"] += np.log(1000)
    actual["nll"] += actual.n * np.log(1000)
    pd.testing.assert_frame_equal(
        actual.drop(columns="objective"), expected.drop(columns="objective"), rtol=1e-4, atol=1e-6
    )


def test_separation_along_a_flat_prior_is_reported(separated_trials):
    fit = fit_map(separated_trials, "y ~ x", family="bernoulli", prior="intercept=normal(0,1)")
    assert fit.subjects.status.tolist() == ["separated", "ok", "ok"]
    assert fit.subjects.x.isna().tolist() == [True, False, False]
    assert any('separate perfectly for 1 subject ("0")' in warning for warning in fit.warnings)


@pytest.mark.parametrize("prior", ["x=normal(0,3)", None])
def test_separated_responses_have_a_finite_mode_under_a_proper_prior(separated_trials, prior):
    """By symmetry, the intercept is 0 if its prior is flat or is centred on 0."""
    rows = separated_trials[separated_trials.id == 0]
    sd, distances = 3 if prior else 2.5 / rows.x.std(ddof=0), rows.x.abs()
    expected = optimize.brentq(
        lambda slope: distances @ special.expit(-slope * distances) - slope / sd**2, 0, 100
    )
    subject = fit_map(rows, "y ~ x", family="bernoulli", prior=prior).subjects.iloc[0]
    assert subject.status == "ok"
    assert [subject.intercept, subject.x] == pytest.approx([0, expected], abs=1e-5)


def test_comparison_uses_the_likelihood_and_folds_keep_the_prior(regressions):
    fit = fit_map(regressions, "y ~ x", prior=RIDGE_PRIOR)
    fit.save("fit")
    fits = {"map": srkit.load("fit"), "ml": fit_map(regressions, "y ~ x", method="ml")}
    actual = srkit.compare(fits, folds=20).set_index("model").loc["map"]
    assert actual.bic == pytest.approx(2 * fit.subjects.nll.sum() + 9 * np.log(20))
    expected = 0
    for _, rows in regressions.groupby("id"):
        for row in rows.itertuples():
            intercept, slope = solve_ridge(rows.drop(row.Index))[0]
            expected += stats.norm.logpdf(row.y, intercept + slope * row.x)
    assert actual.held_out == pytest.approx(expected, abs=1e-4)


def test_simulation_uses_the_subject_estimates(regressions):
    fit = fit_map(regressions, "y ~ x", prior=RIDGE_PRIOR)
    pd.testing.assert_frame_equal(fit.simulate(seed=2), fit.model.simulate(fit.subjects, seed=2))
    with pytest.raises(ValueError, match="hierarchical"):
        fit.simulate(new_subjects=True)


def test_recovery_has_the_bias_of_ridge_regression(regressions):
    rows, replicate_count = regressions[regressions.id == 0], 200
    truth, design = np.array([0, 1]), np.column_stack([np.ones(20), rows.x])
    expected, covariance = solve_ridge(rows.assign(y=design @ truth))
    variances = np.diag(covariance @ design.T @ design @ covariance)
    recovery = srkit.recover(
        fit_map(rows, "y ~ x", prior=RIDGE_PRIOR),
        parameters={"intercept": 0, "x": 1},
        replicates=replicate_count,
        seed=1,
    )
    biases = recovery.to_frame().set_index("parameter").bias[["intercept", "x"]]
    assert (abs(biases - (expected - truth)) < 4 * np.sqrt(variances / replicate_count)).all()


def test_cli_fit_matches_python(command, regressions):
    regressions.to_csv("trials.csv", index=False)
    command(f"fit trials.csv y~x --subject id --method map --prior {RIDGE_PRIOR} -o fit/")
    expected = fit_map(regressions, "y ~ x", prior=RIDGE_PRIOR).subjects
    pd.testing.assert_frame_equal(pd.read_csv("fit/subjects.csv"), expected, check_dtype=False)
    process = command.run("fit trials.csv y~x --method map --prior x=normal(0)")
    assert process.returncode == 2
    assert "normal(mean, sd) takes 2 numbers, not 1" in process.stderr


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ("sr.gama=beta(2,2)", r'`prior` "sr.gama=beta\(2,2\)".*did you mean "sr.gamma"'),
        ("sr.gamma=normal(5,0.1)", "outside the parameter's range, 0 to 0.99"),
        ("sr.alpha=uniform(0,2)", "outside the parameter's range, 0 to 1"),
        ("sigma=normal(-5,1)", "outside the parameter's range, above 0"),
        ("sd(sr)=half-normal(1)", r'"sd\(sr\)" is a group parameter.*`method` bayes'),
        ("sr~age=normal(0,1)", '"sr~age" is a group parameter.*`method` bayes'),
        ("sr.alpha=beta(0.5,2)", "infinite on a bound"),
        ("sr=gamma(0.5,rate=2)", "infinite on a bound"),
        ("sr=gamma(4.82,0.88)", "ambiguous.*write rate=0.88 or scale=0.88"),
        ("sr=norml(0,1)", 'did you mean "normal"'),
        ("sr=normal(0,-1)", "sd must be above 0"),
        ("sr=uniform(1,0)", "lower must be below upper"),
        ("sr=normal(0,1),sr=normal(0,2)", 'names "sr" twice'),
        ("sr=0.5", "has the form parameter=density"),
    ],
)
def test_invalid_prior_is_rejected(study, prior, message):
    with pytest.raises(ValueError, match=message):
        fit_map(study, "rt ~ sr(node)", group="age", prior=prior)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "ml", "prior": "x=normal(0,1)"}, "`prior` applies only to `method` .*map"),
        ({"chains": 2}, "`chains` applies only to `method` bayes"),
        ({"prior_only": True}, "`prior_only` applies only to `method` bayes"),
    ],
)
def test_option_of_another_method_is_rejected(regressions, options, message):
    with pytest.raises(ValueError, match=message):
        fit_map(regressions, "y ~ x", **options)
