"""The pages of docs/studies, run on the authors' data and held to their published numbers."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

pytestmark = pytest.mark.published


@pytest.fixture
def run_study(project, published):
    def run_page(name):
        for file in (published / name).glob("*.csv*"):
            Path(file.name).symlink_to(file.resolve())
        page, namespace = (project / f"docs/studies/{name}.md").read_text(), {}
        exec("".join(re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)), namespace)
        return namespace["fit"], pd.read_csv("published_fits.csv")

    return run_page


def test_two_step_development_matches_the_published_posterior_modes(run_study):
    fit, reference = run_study("two-step-development")
    reference = reference.set_index("subject").loc[fit.model.subjects]
    rates = {"alpha": "mf_value.alpha", "lambda": "mf_value.lambda"}
    betas = {
        "beta_mf": "mf_value:stage=1",
        "beta_stage2": "mf_value:stage=2",
        "beta_mb": "mb_value:stage1",
    }
    names = rates | betas | {"stickiness": "is(previous):stage1"}
    log_likelihood = fit.model.log_likelihood(reference.rename(columns=names).reset_index())
    log_prior = (
        stats.beta.logpdf(reference[list(rates)], 1.1, 1.1).sum(1)
        + stats.gamma.logpdf(reference[list(betas)], 3).sum(1)
        + stats.norm.logpdf(reference.stickiness, 0, 10)
    )
    expected = reference.negative_log_posterior.to_numpy()
    assert log_likelihood.sum() == pytest.approx(-27557.119372, abs=1e-6)
    assert -(log_likelihood + log_prior) == pytest.approx(expected, abs=1e-8)
    assert (fit.subjects.objective.to_numpy() < expected + 0.01).all()


@pytest.mark.slow
def test_model_based_choice_rises_with_age_in_the_posterior(run_study):
    posterior = run_study("two-step-development")[0].model.fit(seed=1)
    slope = posterior.group.set_index(["parameter", "term"]).loc["mb_value:stage1", "age"]
    assert posterior.converged
    assert slope.lower > 0


def test_maze_navigation_matches_the_published_likelihoods(run_study):
    fit, reference = run_study("maze-navigation")
    reference = reference.query("model == 'SR'").set_index("subject").loc[fit.model.subjects]
    parameters = reference[["alpha", "gamma"]].add_prefix("sr.").reset_index()
    expected = reference.log_likelihood.to_numpy()
    assert fit.model.log_likelihood(parameters) == pytest.approx(expected, abs=1e-4)
    assert (fit.subjects.nll.to_numpy() < 0.01 - expected).all()


def test_social_memory_matches_the_published_objectives(run_study):
    fit, reference = run_study("social-memory")
    reference = reference.query("task == 'memory' and model == 'SR'").set_index("subject")
    reference = reference.loc[fit.model.subjects]
    columns = {
        "sr.gamma": reference.sr_gamma,
        "sr": 10 * reference.w_sr,
        "intercept": 10 * reference.w_naught,
    }
    penalty = ((reference.w_sr**2 + reference.w_naught**2) / 25).to_numpy()
    objective = penalty - fit.model.log_likelihood(pd.DataFrame(columns).reset_index())
    expected = reference.objective.to_numpy()
    assert objective.sum() == pytest.approx(4497.123184, abs=1e-6)
    assert objective == pytest.approx(expected, abs=1e-8)
    assert (fit.subjects.objective.to_numpy() - np.log(2 * np.pi * 1250) < expected + 0.01).all()
