"""The estimators, against statsmodels, a reference EM loop and known parameters."""

import numpy as np
import pandas as pd
import pytest
import reference_models
import statsmodels.api as sm
import statsmodels.formula.api as smf
from reference_models import OPTIONS, Successor, evaluate_sequence
from scipy import optimize, special, stats
from statsmodels.discrete.conditional_models import ConditionalLogit

import srkit

STATSMODELS_NAMES = {"Intercept": "intercept", "kind[T.b]": "kind=b", "x:kind[T.b]": "x:kind=b"}


def get_group_means(fit):
    return fit.group[fit.group.term == "mean"].set_index("parameter")


@pytest.fixture(scope="module")
def table():
    table = reference_models.simulate_study(subjects=12)
    return table.assign(slow=table.rt > table.groupby("id").rt.transform("median"))


@pytest.mark.parametrize(("family", "response"), [("normal", "rt"), ("lognormal", "np.log(rt)")])
def test_normal_families_agree_with_least_squares(table, family, response):
    reference = smf.ols(f"{response} ~ x * kind", table).fit()
    fit = srkit.fit(table, "rt ~ x * kind", family=family)
    actual = get_group_means(fit).loc[reference.params.rename(STATSMODELS_NAMES).index]
    assert actual.estimate.tolist() == pytest.approx(reference.params.tolist(), rel=1e-10)
    assert actual.se.tolist() == pytest.approx(reference.bse.tolist(), rel=1e-6)
    assert actual.p.tolist() == pytest.approx(reference.pvalues.tolist(), rel=1e-4)
    log_jacobian = np.log(table.rt).sum() * (family == "lognormal")
    assert fit.subjects.nll[0] == pytest.approx(log_jacobian - reference.llf, rel=1e-12)


def test_shifted_lognormal_agrees_with_scipy():
    times = stats.lognorm(0.5, 200, 300).rvs(800, random_state=1)
    optimum = optimize.minimize_scalar(
        lambda shift: -stats.lognorm.logpdf(times, *stats.lognorm.fit(times, floc=shift)).sum(),
        bounds=(0, times.min() - 1e-3),
    )
    actual = srkit.fit({"rt": times}, "rt ~ 1", family="shifted-lognormal").subjects.iloc[0]
    assert actual.nll == pytest.approx(optimum.fun, abs=1e-7)
    assert actual["shift"] * times.min() == pytest.approx(optimum.x, rel=1e-4)


def test_gamma_agrees_with_a_generalised_linear_model(table):
    reference = smf.glm(
        "rt ~ x * kind", table, family=sm.families.Gamma(sm.families.links.Log())
    ).fit(tol=1e-13)
    actual = srkit.fit(table, "rt ~ x * kind", family="gamma").subjects.iloc[0]
    assert actual[reference.params.rename(STATSMODELS_NAMES).index].tolist() == pytest.approx(
        reference.params.tolist(), rel=1e-6
    )
    assert actual["shape"] == pytest.approx(
        stats.gamma.fit(table.rt / reference.mu, floc=0)[0], rel=1e-6
    )
    assert actual.nll == pytest.approx(
        -reference.model.loglike(reference.params, 1 / actual["shape"]), rel=1e-10
    )


def test_bernoulli_agrees_with_logistic_regression(table):
    reference = smf.logit("slow ~ x * kind", table.astype({"slow": int})).fit(disp=False)
    fit = srkit.fit(table, "slow ~ x * kind", family="bernoulli")
    actual = get_group_means(fit).loc[reference.params.rename(STATSMODELS_NAMES).index]
    for column, expected in (
        ("estimate", reference.params),
        ("se", reference.bse),
        ("p", reference.pvalues),
    ):
        assert actual[column].tolist() == pytest.approx(expected.tolist(), rel=1e-5)
    assert fit.subjects.nll[0] == pytest.approx(-reference.llf, rel=1e-12)
    assert fit.trials.prediction.tolist() == pytest.approx(reference.predict().tolist(), rel=1e-6)


def test_choice_agrees_with_conditional_logit():
    rng = np.random.default_rng(5)
    table = reference_models.simulate_design(rng, 300)
    choice_sets = table[OPTIONS].to_numpy()
    table["y"] = reference_models.sample_choices(
        rng, table, choice_sets * (0.3 + 0.2 * table.x.to_numpy()[:, None])
    )
    long_table = (
        table.reset_index().melt(["index", "y", "x"], OPTIONS, value_name="option").dropna()
    )
    regressors = pd.DataFrame(
        {"option": long_table.option, "option:x": long_table.option * long_table.x}
    )
    reference = ConditionalLogit(
        long_table.y == long_table.option, regressors, groups=long_table["index"]
    ).fit(method="newton", disp=False)
    fit = srkit.fit(table, "y ~ numeric(option) + numeric(option):x", options=OPTIONS)
    assert fit.group.estimate.tolist() == pytest.approx(reference.params.tolist(), rel=1e-6)
    assert fit.group.se.tolist() == pytest.approx(reference.bse.tolist(), rel=1e-5)
    assert fit.subjects.nll[0] == pytest.approx(-reference.llf, rel=1e-10)


def test_ml_regresses_subject_estimates_on_the_covariates(table):
    fit = srkit.fit(table, "rt ~ x", subject="id", group="age", method="ml")
    slopes = [smf.ols("rt ~ x", rows).fit().params.x for _, rows in table.groupby("id")]
    ages = table.groupby("id").age.first().to_numpy()
    reference = sm.OLS(slopes, sm.add_constant(ages - ages.mean())).fit()
    assert fit.subjects.x.tolist() == pytest.approx(slopes)
    actual = fit.group[fit.group.parameter == "x"]
    expected = np.array([reference.params, reference.bse, reference.pvalues]).T
    assert actual[["estimate", "se", "p"]].to_numpy() == pytest.approx(expected)


def test_pooled_rates_maximise_the_profile_likelihood(table):
    def compute_nll(alpha):
        total = 0
        for _, rows in table.groupby("id"):
            sr = evaluate_sequence(
                Successor(alpha, 0.5), rows.node.to_numpy(), np.zeros(len(rows))
            )[1:, 0]
            total -= sm.OLS(rows.rt[1:], sm.add_constant(sr)).fit().llf
        return total

    optimum = optimize.minimize_scalar(lambda x: compute_nll(special.ndtr(x)), (-1, -0.5))
    fit = srkit.fit(table, "rt ~ sr(node, gamma=0.5)", subject="id", method="pooled", seed=1)
    curvature = (
        compute_nll(special.ndtr(optimum.x + 0.01))
        + compute_nll(special.ndtr(optimum.x - 0.01))
        - 2 * optimum.fun
    ) / 1e-4
    assert fit.subjects.nll.sum() == pytest.approx(optimum.fun, abs=1e-6)
    assert fit.subjects["sr.alpha"].tolist() == pytest.approx(
        [special.ndtr(optimum.x)] * 12, abs=1e-5
    )
    assert get_group_means(fit).se["sr.alpha"] == pytest.approx(curvature**-0.5, rel=1e-2)


@pytest.mark.parametrize("method", ["ml", "pooled"])
def test_weight_of_a_term_with_fitted_rates_has_no_p_value(table, method):
    fit = srkit.fit(
        table, "rt ~ sr(node) + recency(node, alpha=0.2) + x", subject="id", method=method, seed=1
    )
    assert get_group_means(fit).p[["sr", "recency", "x"]].isna().tolist() == [True, False, False]


def test_hierarchical_fit_is_the_fixed_point_of_reference_em(table):
    """The reference is EM to convergence, on logistic regressions with closed-form Hessians."""
    subjects = [
        (sm.add_constant(rows.x.to_numpy()), rows.rt.to_numpy() > 400)
        for _, rows in table.groupby("id")
    ]
    ages = table.groupby("id").age.first().to_numpy()
    covariates = sm.add_constant(ages - ages.mean())
    group, variances, modes = np.zeros((2, 2)), np.ones(2), np.zeros((12, 2))
    for _ in range(600):
        posterior_covariances, evidence = [], 0
        for (x, y), mode, mean in zip(subjects, modes, covariates @ group, strict=True):
            p = special.expit(x @ mode)
            posterior_covariances.append(
                np.linalg.inv(x.T * p * (1 - p) @ x + np.diag(1 / variances))
            )
            mode += posterior_covariances[-1] @ (x.T @ (y - p) - (mode - mean) / variances)
            evidence += (
                stats.bernoulli.logpmf(y, p).sum()
                + stats.norm.logpdf(mode, mean, variances**0.5).sum()
            )
            evidence += np.linalg.slogdet(2 * np.pi * posterior_covariances[-1])[1] / 2
        group = np.linalg.lstsq(covariates, modes)[0]
        variances = np.mean(
            (modes - covariates @ group) ** 2 + np.diagonal(posterior_covariances, 0, 1, 2), 0
        )
    marginal_precisions = [
        np.diag(1 / variances) - posterior_covariance / np.outer(variances, variances)
        for posterior_covariance in posterior_covariances
    ]
    pairs = zip(marginal_precisions, covariates, strict=True)
    covariance = np.linalg.inv(sum(np.kron(precision, np.outer(z, z)) for precision, z in pairs))
    # Each posterior mean minus its mode, from the third derivatives of the logistic likelihood.
    bias_scores = 0
    for (x, _), mode, posterior_covariance, z in zip(
        subjects, modes, posterior_covariances, covariates, strict=True
    ):
        p, leverage = special.expit(x @ mode), np.sum(x @ posterior_covariance * x, axis=1)
        bias_scores += np.kron(
            -posterior_covariance @ x.T @ (p * (1 - p) * (1 - 2 * p) * leverage) / 2 / variances, z
        )
    standard_errors = np.hypot(np.sqrt(np.diag(covariance) * 12 / 10), covariance @ bias_scores)

    fit = srkit.fit(
        table.assign(y=table.rt > 400),
        "y ~ x",
        family="bernoulli",
        subject="id",
        group="age",
        method="hierarchical",
    )
    assert np.abs((fit.group.estimate - group.T.ravel()) / standard_errors).max() < 0.02
    assert fit.group.se.tolist() == pytest.approx(standard_errors, rel=0.01)
    assert get_group_means(fit).variance.tolist() == pytest.approx(variances, rel=0.02)
    assert fit.subjects[["intercept", "x"]].to_numpy() == pytest.approx(modes, abs=0.01)
    assert srkit.compare({"a": fit, "b": fit}).log_evidence[0] == pytest.approx(evidence, abs=0.02)


def test_hierarchical_fit_agrees_with_a_mixed_model():
    """The mixed model has one sigma for all subjects, so the data are simulated with one."""
    table = reference_models.simulate_study(subjects=40).assign(y=lambda rows: 10 * np.log(rows.rt))
    reference = smf.mixedlm(
        "y ~ x", table, groups="id", re_formula="1", vc_formula={"x": "0 + x"}
    ).fit(reml=False, method="powell")
    actual = get_group_means(srkit.fit(table, "y ~ x", subject="id", method="hierarchical")).loc[
        ["intercept", "x"]
    ]
    assert np.abs((actual.estimate.to_numpy() - reference.fe_params) / reference.bse_fe).max() < 0.1
    assert actual.se.tolist() == pytest.approx(
        (reference.bse_fe * (40 / 39) ** 0.5).tolist(), rel=0.02
    )
    assert actual.variance.tolist() == pytest.approx(
        [reference.cov_re.iloc[0, 0], reference.vcomp[0]], rel=0.05
    )


def test_hierarchical_fit_recovers_means_slopes_and_variances():
    rng, subject_count = np.random.default_rng(6), 60
    ages = rng.uniform(-1, 1, subject_count)
    true_parameters = pd.DataFrame(
        {
            "mean": [-0.7, 0.2, -1.7, -2, 6],
            "age": [0, 0.5, 0, 0.4, -0.2],
            "sd": [0.3, 0.3, 0.2, 0.4, 0.2],
        },
        ["sr.alpha", "sr.gamma", "sigma", "sr", "intercept"],
    )
    subject_parameters = rng.normal(
        true_parameters["mean"].to_numpy() + np.outer(ages - ages.mean(), true_parameters.age),
        true_parameters.sd,
    )
    tables = []
    for subject, (alpha, gamma, sigma, weight, intercept) in enumerate(subject_parameters):
        nodes = reference_models.simulate_walk(rng, 300)
        sr = evaluate_sequence(
            Successor(special.ndtr(alpha), 0.99 * special.ndtr(gamma)), nodes, 0 * nodes
        )[:, 0]
        times = np.exp(rng.normal(intercept + weight * np.nan_to_num(sr), np.exp(sigma)))
        tables.append(
            pd.DataFrame({"id": subject, "age": ages[subject], "node": nodes, "rt": times})
        )
    fit = srkit.fit(
        pd.concat(tables),
        "rt ~ sr(node)",
        family="lognormal",
        subject="id",
        group="age",
        method="hierarchical",
    )
    assert (fit.method, fit.converged) == ("hierarchical", True)
    assert (
        np.abs(
            (fit.group.estimate - true_parameters[["mean", "age"]].to_numpy().ravel())
            / fit.group.se
        ).max()
        < 3.5
    )
    assert fit.group.se.max() < 0.15
    assert (get_group_means(fit).variance ** 0.5).tolist() == pytest.approx(
        true_parameters.sd.tolist(), rel=0.4
    )
    assert np.corrcoef(fit.subjects["sr.gamma"], subject_parameters[:, 1])[0, 1] > 0.7


@pytest.mark.parametrize("method", ["hierarchical", "ml", "pooled"])
def test_fit_is_independent_of_the_thread_count(method):
    table = reference_models.simulate_study(subjects=20, rows=60)
    options = {
        "subject": "id",
        "graph": reference_models.RING,
        "method": method,
        "seed": 3,
        "starts": 2,
    }
    fits = [
        srkit.fit(table, "rt ~ sr(node, goal) + recency(node)", **options, threads=thread_count)
        for thread_count in (1, 3)
    ]
    assert fits[0].subjects.equals(fits[1].subjects)
    assert fits[0].simulate(seed=1).equals(fits[1].simulate(seed=1))


def test_generated_seed_is_reported_and_reproduces_the_fit(table):
    model = srkit.Model(table, "rt ~ sr(node)", subject="id")
    fit = model.fit(method="ml")
    assert model.fit(method="ml", seed=fit.seed).subjects.equals(fit.subjects)
    assert f"seed {fit.seed}" in str(fit)


def test_group_means_converge_when_the_variances_collapse():
    """Copies of one subject have zero variance, so the group means are that subject's MLE."""
    subject_rows = reference_models.simulate_study(subjects=1, rows=400)
    formula, copies = "rt ~ sr(node) + x", pd.concat(subject_rows.assign(id=k) for k in range(10))
    single_subject = get_group_means(srkit.fit(subject_rows, formula, family="lognormal", seed=1))
    fit = srkit.fit(copies, formula, family="lognormal", subject="id", method="hierarchical")
    assert fit.converged
    assert (
        (get_group_means(fit).estimate - single_subject.estimate) / get_group_means(fit).se
    ).abs().max() < 0.05
