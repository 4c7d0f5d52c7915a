"""Posteriors under the default priors, against those of independent implementations."""

from pathlib import Path

import pandas as pd
import pytest

import srkit

pytestmark = pytest.mark.slow

DATA_DIRECTORY = Path(__file__).parent / "data"
SAMPLER_OPTIONS = {"method": "bayes", "group": "age", "chains": 4, "draws": 2500, "seed": 1}


def assert_matches_reference(fit, reference_path, mean_tolerance, sd_tolerance):
    """`mean_tolerance` is in the reference's posterior SDs, and `sd_tolerance` is relative."""
    expected = pd.read_csv(reference_path, index_col=["parameter", "term"])
    actual = fit.group.set_index(["parameter", "term"]).loc[expected.index]
    errors = pd.DataFrame(
        {
            "mean_error": (actual.estimate - expected.estimate) / expected.se,
            "sd_error": actual.se / expected.se - 1,
            "ess": actual.ess,
            "reference_ess": expected.ess,
        }
    )
    print(errors.round(3).to_string())
    # The fit's Monte Carlo error must be under a quarter of the tolerance.
    assert (errors.ess**-0.5 < mean_tolerance / 4).all(), errors.ess.nsmallest()
    assert (errors.mean_error.abs() < mean_tolerance).all(), errors.mean_error.abs().nlargest()
    assert (errors.sd_error.abs() < sd_tolerance).all(), errors.sd_error.abs().nlargest()


@pytest.mark.published
def test_example_posterior_matches_the_reference(project, published):
    fit = srkit.fit(
        project / "examples/reaction_times.csv",
        "rt ~ sr(node) + recency(node) + log(trial)",
        family="lognormal",
        subject="id",
        score="correct",
        episode="block",
        **SAMPLER_OPTIONS,
    )
    assert_matches_reference(fit, published / "posteriors/example.csv", 0.15, 0.1)


@pytest.mark.published
def test_published_reaction_time_posterior_matches_the_reference(published):
    fit = srkit.fit(
        published / "graph-reaction-times/model_data.csv",
        "rt ~ sr(node, lambda=free) + recency(node) + within_block_trial + C(block_num)"
        " + C(stim_id) + C(target_button, ref=j)",
        family="shifted-lognormal",
        subject="subject_id",
        score="isValid",
        **SAMPLER_OPTIONS,
    )
    assert_matches_reference(fit, published / "posteriors/graph-reaction-times.csv", 0.3, 0.25)


def test_two_step_posterior_matches_stan():
    """benchmarks/posterior/two_step_reference.py generates the data and Stan's summary."""
    fit = srkit.fit(
        pd.read_csv(DATA_DIRECTORY / "two_step.csv.gz"),
        "action ~ mf_value(state, reward, next=next, gamma=1, lambda=free)"
        " + mb_value(state, reward, next=next, gamma=1) + repeat(state):C(stage)",
        options=["option1", "option2"],
        subject="subject",
        episode="trial",
        **SAMPLER_OPTIONS,
    )
    assert_matches_reference(fit, DATA_DIRECTORY / "two_step_posterior.csv", 0.2, 0.2)
