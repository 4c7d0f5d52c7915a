"""Calibration of posteriors over many data sets, which are simulated without srkit.

Simulation-based calibration follows Talts et al. (2018): if the parameters are drawn from the
prior, the rank of each among its posterior draws is uniform.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from reference_models import STATE_COUNT, Successor, evaluate_sequence, simulate_walk
from scipy import special, stats

import srkit

pytestmark = pytest.mark.slow

DATASET_COUNT, SUBJECT_COUNT, ROW_COUNT = 300, 8, 60
AGES = np.linspace(8, 22, SUBJECT_COUNT)
RANK_COUNT, BIN_COUNT, THINNING = 50, 10, 10
FAMILYWISE_LEVEL = 0.01

# On the fitting scale: the location and SD of the mean's normal prior, the SD of the slope's, and
# the scale of the between-subject SD's half-normal prior.
REACTION_TIME_PRIORS = {
    "sr.alpha": (-0.5, 0.4, 0.04, 0.3),
    "sr.gamma": (0.2, 0.5, 0.05, 0.3),
    "sigma": (-1.6, 0.3, 0.02, 0.2),
    "sr": (-1.5, 0.5, 0.04, 0.4),
    "intercept": (6.3, 0.3, 0.02, 0.2),
    "x": (0.0, 0.1, 0.01, 0.05),
}
CHOICE_PRIORS = {
    "mf_value.alpha": (-0.3, 0.5, 0.04, 0.4),
    "mf_value": (3.0, 1.0, 0.08, 0.8),
    "repeat": (0.3, 0.4, 0.03, 0.3),
}


def map_seeds(function, seed_count):
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(function, range(seed_count)))


def format_priors(priors):
    return ",".join(
        f"{name}=normal({location},{sd}),{name}~age=normal(0,{slope_sd}),"
        f"sd({name})=half-normal({sd_scale})"
        for name, (location, sd, slope_sd, sd_scale) in priors.items()
    )


def convert_to_natural(name, x):
    if name == "sigma":
        return np.exp(x)
    if "." in name:
        return special.ndtr(x) * (0.99 if name.endswith(".gamma") else 1)
    return x


def sample_prior(rng, priors):
    """Return the group's parameters on the fitting scale, and the subjects' on the natural one."""
    location, mean_sd, slope_sd, sd_scale = np.transpose(list(priors.values()))
    mean, slope = rng.normal(location, mean_sd), rng.normal(0, slope_sd)
    sd = np.abs(rng.normal(0, sd_scale))
    x = rng.normal(mean + np.outer(AGES - AGES.mean(), slope), sd)
    subjects = {name: convert_to_natural(name, x[:, index]) for index, name in enumerate(priors)}
    group = pd.DataFrame({"mean": mean, "slope": slope, "sd": sd}, index=list(priors))
    return group, pd.DataFrame(subjects)


def simulate_reaction_times(rng, parameters):
    nodes, x = simulate_walk(rng, ROW_COUNT), rng.normal(size=ROW_COUNT)
    x -= x[1:].mean()  # The intercept's prior applies at the mean of x over the scored rows.
    learner = Successor(parameters["sr.alpha"], parameters["sr.gamma"])
    sr = np.nan_to_num(evaluate_sequence(learner, nodes, np.zeros(ROW_COUNT))[:, 0])
    predictors = parameters["intercept"] + parameters["sr"] * sr + parameters["x"] * x
    rt = rng.lognormal(predictors, parameters["sigma"])
    return pd.DataFrame({"node": nodes, "x": x, "rt": rt})


def simulate_choices(rng, parameters):
    """Simulate a two-armed bandit whose reward probabilities reverse every 15 trials."""
    q, last_choice, rows = np.zeros(2), np.zeros(2), []
    for trial in range(ROW_COUNT):
        logits = parameters["mf_value"] * q + parameters["repeat"] * last_choice
        choice = int(rng.random() < special.expit(logits[1] - logits[0]))
        reward = int(rng.random() < (0.8 if choice == trial // 15 % 2 else 0.2))
        q[choice] += parameters["mf_value.alpha"] * (reward - q[choice])
        last_choice = np.eye(2)[choice]
        rows.append((trial, choice + 1, reward))
    return pd.DataFrame(rows, columns=["trial", "choice", "reward"]).assign(
        state=0, left=1, right=2
    )


DESIGNS = {
    "reaction_times": (
        REACTION_TIME_PRIORS,
        simulate_reaction_times,
        "rt ~ sr(node) + x",
        {"family": "lognormal", "states": range(STATE_COUNT)},
    ),
    "choices": (
        CHOICE_PRIORS,
        simulate_choices,
        "choice ~ mf_value(state, reward, gamma=0) + repeat(option)",
        {"options": ["left", "right"], "episode": "trial"},
    ),
}


def compute_ranks(design, seed):
    """Return the rank of each true quantity among its thinned draws, for one simulated data set."""
    priors, simulate_subject, formula, options = DESIGNS[design]
    rng = np.random.default_rng(seed)
    group, subjects = sample_prior(rng, priors)
    table = pd.concat(
        simulate_subject(rng, parameters).assign(id=index, age=AGES[index])
        for index, parameters in enumerate(subjects.to_dict("records"))
    )
    fit = srkit.fit(
        table,
        formula,
        subject="id",
        group="age",
        method="bayes",
        prior=format_priors(priors),
        chains=1,
        warmup=200,
        draws=(RANK_COUNT - 1) * THINNING,
        seed=seed,
        threads=1,
        **options,
    )
    names = list(fit.draws["parameters"])
    assert sorted(names) == sorted(priors)
    draws = {key: fit.draws[key][0, ::THINNING] for key in ("mean", "slope", "sd", "subject")}
    true_subjects = subjects[names].to_numpy()
    quantities = {
        "mean": (draws["mean"], group["mean"][names].to_numpy()),
        "slope": (draws["slope"][..., 0], group.slope[names].to_numpy()),
        "sd": (draws["sd"], group.sd[names].to_numpy()),
        "first subject": (draws["subject"][:, 0], true_subjects[0]),
    }
    ranks = {
        f"{name}, {quantity}": rank
        for quantity, (sampled, true) in quantities.items()
        for name, rank in zip(names, (sampled < true).sum(axis=0), strict=True)
    }
    # A sampler that ignored the data would give uniform ranks above, but not of the log-likelihood.
    model = fit.model
    log_likelihoods = np.array([model.log_likelihood(draw).sum() for draw in draws["subject"]])
    ranks["log-likelihood"] = (log_likelihoods < model.log_likelihood(true_subjects).sum()).sum()
    return ranks


@pytest.mark.parametrize("design", DESIGNS)
def test_ranks_of_the_true_parameters_are_uniform(design):
    ranks = pd.DataFrame(map_seeds(lambda seed: compute_ranks(design, seed), DATASET_COUNT))
    counts = (ranks * BIN_COUNT // RANK_COUNT).apply(np.bincount, minlength=BIN_COUNT).T
    counts["p"] = stats.chisquare(counts.to_numpy(), axis=1).pvalue
    print(counts.round(4).to_string())
    assert (counts.p > FAMILYWISE_LEVEL / len(counts)).all(), counts.p.nsmallest()


HARD_DATASET_COUNT, NODE_COUNT = 40, 15
HARD_RATES = ["sr.alpha", "sr.gamma", "sr.lambda", "recency.alpha"]
HARD_PARAMETERS = [*HARD_RATES, "sigma", "sr", "recency", "intercept"]
# Environment variables select longer runs.
HARD_SAMPLER_OPTIONS = {
    name: int(os.environ.get(f"SRKIT_CALIBRATION_{name.upper()}", default))
    for name, default in {"chains": 1, "warmup": 200, "draws": 300}.items()
}


def compute_regressors(nodes, alpha, gamma, lambda_, recency_alpha):
    """Return sr and recency, shaped like `nodes`: (subject, row). Rates are per subject."""
    subjects = np.arange(len(nodes))
    m = np.full((len(nodes), NODE_COUNT, NODE_COUNT), 1 / NODE_COUNT)
    trace, z = np.zeros((len(nodes), NODE_COUNT)), np.full((len(nodes), NODE_COUNT), 1 / NODE_COUNT)
    sr, recency = np.zeros((2, *nodes.shape))
    for row, current in enumerate(nodes.T):
        if row > 0:
            previous = nodes[:, row - 1]
            sr[:, row] = m[subjects, previous, current]
            error = gamma[:, None] * m[subjects, current] - m[subjects, previous]
            error[subjects, current] += 1 - gamma
            trace[subjects, previous] = (1 - alpha) * trace[subjects, previous] + 1
            m += (alpha[:, None] * trace)[:, :, None] * error[:, None]
            trace *= (gamma * lambda_)[:, None]
        recency[:, row] = z[subjects, current]
        z *= 1 - recency_alpha[:, None]
        z[subjects, current] += recency_alpha
    return sr, recency


def simulate_published_design(rng, table, truth):
    """Return `table` with lognormal responses of new subjects from the group table `truth`."""
    ages = table.groupby("subject_id", sort=False).age.first().to_numpy()
    means = truth["mean"].to_numpy() + np.outer(ages - ages.mean(), truth.age_slope)
    x = rng.normal(means, np.sqrt(truth.variance))
    *rates, sigma, sr_weight, recency_weight, intercept = map(convert_to_natural, truth.index, x.T)
    sr, recency = compute_regressors(table.node.to_numpy().reshape(len(ages), -1) - 1, *rates)
    predictors = intercept[:, None] + sr_weight[:, None] * sr + recency_weight[:, None] * recency
    return table.assign(rt=np.exp(rng.normal(predictors, sigma[:, None])).ravel())


@pytest.mark.published
def test_group_means_are_recovered_on_the_published_sequences(published):
    directory = published / "graph-reaction-times"
    table = pd.read_csv(directory / "model_data.csv")[["subject_id", "age", "node", "isValid"]]
    truth = pd.read_csv(directory / "published_group.csv", index_col="parameter")
    truth = truth.loc[HARD_PARAMETERS]

    def compute_errors(seed):
        fit = srkit.fit(
            simulate_published_design(np.random.default_rng(seed), table, truth),
            "rt ~ sr(node, lambda=free) + recency(node)",
            family="lognormal",
            subject="subject_id",
            score="isValid",
            score_first=True,
            group="age",
            method="bayes",
            seed=seed,
            threads=1,
            **HARD_SAMPLER_OPTIONS,
        )
        means = fit.group.query("term == 'mean'").set_index("parameter").loc[HARD_PARAMETERS]
        return means[["estimate", "lower", "upper"]].sub(truth["mean"], axis=0)

    errors = pd.concat(map_seeds(compute_errors, HARD_DATASET_COUNT))
    statistics = {
        "bias": errors.estimate,
        "rmse": errors.estimate**2,
        "coverage": (errors.lower < 0) & (errors.upper > 0),
        "interval_width": errors.upper - errors.lower,
    }
    summary = pd.DataFrame(statistics).groupby("parameter", sort=False).mean()
    summary["rmse"] **= 0.5
    print(HARD_SAMPLER_OPTIONS, summary.round(3).to_string(), sep="\n")
    print(f"Mean coverage: {summary.coverage.mean():.1%}")
    assert abs(summary.bias["sr.gamma"]) < 0.15
    assert summary.rmse["sr.gamma"] < 0.35
    assert summary.coverage.mean() >= 0.88
