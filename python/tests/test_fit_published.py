"""Two published analyses, run with the commands in the manual."""

import math

import pandas as pd
import pytest

import srkit

pytestmark = pytest.mark.published

RT_FORMULA = (
    "rt ~ sr(node, lambda=free) + recency(node) + within_block_trial + C(block_num) + C(stim_id)"
    " + C(target_button, ref=j)"
)
RT_FLAGS = (
    "--family shifted-lognormal --subject subject_id --score isValid --group age"
    " --method hierarchical"
)
CHOICE_MODELS = {
    "sr_analytic": (
        "sub_choice ~ sr(option, endpoint_id, count=current)",
        "--graph",
        "friendships.csv",
    ),
    "sr_delta_rule": (
        "sub_choice ~ sr(option, endpoint_id, alpha=0.1, init=identity, bidirectional=true)",
        "--experience",
        "experience.csv",
    ),
}


def select_term(group, term):
    return group[group.term == term].set_index("parameter")


def test_reaction_time_fit_matches_the_published_estimates(command, published):
    directory = published / "graph-reaction-times"
    process = command(
        f"fit {RT_FLAGS} --score-first -o full/", directory / "model_data.csv", RT_FORMULA
    )
    fit, reference = (
        srkit.load("full"),
        pd.read_csv(directory / "published_group.csv", index_col="parameter"),
    )
    nll = pd.read_csv(directory / "published_subjects.csv", index_col="subject_id").nll[
        fit.model.subjects
    ]
    assert (fit.model.log_likelihood(directory / "published_subjects.csv") + nll).abs().max() < 1e-6

    assert fit.converged
    for term, estimate, se in (
        ("mean", reference["mean"], reference.se),
        ("age", reference.age_slope, reference.age_se),
    ):
        actual = select_term(fit.group, term)
        assert ((actual.estimate - estimate).abs() < se[actual.index.sort_values()]).all()
        assert (actual.se / se).median(skipna=False) == pytest.approx(1, abs=0.15)
    assert 'The first rows dominate the weight of "sr": 71 first rows of 56,329' in process.stderr


def test_reaction_time_gamma_is_weakly_identified_without_first_rows(command, published):
    process = command(
        f"fit {RT_FLAGS} -o later/", published / "graph-reaction-times/model_data.csv", RT_FORMULA
    )
    means = select_term(pd.read_csv("later/group.csv"), "mean").natural
    assert means["sr.gamma"] < 0.35
    assert -0.13 < means["sr"] < -0.04
    assert '"sr.gamma" is weakly identified' in process.stderr
    assert "did not converge" not in process.stderr


@pytest.mark.parametrize("name", CHOICE_MODELS)
def test_choice_fits_match_the_published_likelihoods(command, published, name):
    directory, (formula, option, file) = published / "social-navigation", CHOICE_MODELS[name]
    options = "--family choice --options opt1_id,opt2_id --subject sitting --method ml -o fit/"
    command(f"fit {options}", directory / "choices.csv", formula, option, directory / file)
    fit, reference = srkit.load("fit"), pd.read_csv(directory / "published_fits.csv")
    reference = reference[reference.model == name].set_index("sitting").loc[fit.model.subjects]
    assert (
        fit.model.log_likelihood(reference[["gamma", "weight"]].to_numpy()) + reference.nll
    ).abs().max() < 1e-8
    assert (fit.subjects.nll.to_numpy() < reference.nll + 0.01).all()
    assert (fit.subjects.status[fit.subjects.nll < 1e-6] == "separated").sum() == 5


def test_no_status_depends_on_the_seed(published):
    directory = published / "social-navigation"
    model = srkit.Model(
        directory / "choices.csv",
        CHOICE_MODELS["sr_analytic"][0],
        family="choice",
        options=["opt1_id", "opt2_id"],
        subject="sitting",
        graph=directory / "friendships.csv",
    )
    fits = [model.fit(method="ml", seed=seed).subjects.set_index("sitting") for seed in range(8)]
    assert all(fit.status.equals(fits[0].status) for fit in fits)
    # At one gamma, this sitting's only two errors are ties, and every other choice is certain.
    assert fits[0].status["s3-36-D2"] == "separated"
    assert fits[0].nll["s3-36-D2"] == pytest.approx(2 * math.log(2), abs=1e-5)
    assert (fits[0].status[fits[0]["sr.gamma"] < 1e-8] == "bound").all()


@pytest.mark.slow
def test_model_based_choice_rises_with_age_given_perseveration_by_stage(published):
    trials = pd.read_csv(published / "two-step-development/trials.csv.gz")
    trials = trials.query("trial >= 10 and choice1 > 0 and state2 > 0 and choice2 > 0")
    first_stage = trials.assign(
        stage=1, state=1, action=trials.choice1, next=trials.state2, reward=0
    )
    second_stage = trials.assign(
        stage=2,
        state=trials.state2,
        action=trials.choice2,
        next=10 * trials.state2 + trials.choice2,
    )
    steps = pd.concat([first_stage, second_stage]).sort_values(["subject", "trial", "stage"])
    formula = (
        "action ~ mf_value(state, reward, next=next, gamma=1, lambda=free)"
        " + mb_value(state, reward, next=next, gamma=1) + repeat(state):C(stage)"
    )
    options = {"options": ["o1", "o2"], "subject": "subject", "episode": "trial", "group": "age"}
    fit = srkit.fit(steps.assign(o1=1, o2=2), formula, method="hierarchical", **options)
    slope = select_term(fit.group, "age").loc["mb_value"]
    assert slope.estimate > 0
    assert slope.p < 0.05


@pytest.mark.slow
def test_individual_rates_are_recovered_only_hierarchically(command, published):
    data = published / "graph-reaction-times/model_data.csv"
    command(f"fit {RT_FLAGS} --score-first -o full/", data, RT_FORMULA)
    ml_recovery = select_term(
        command.read_table("recover full --method ml --replicates 2 --seed 1"), "mean"
    )
    hierarchical_recovery = select_term(
        command.read_table("recover full --replicates 10 --seed 1"), "mean"
    )
    rate_names = ["sr.alpha", "sr.gamma", "sr.lambda"]
    assert (ml_recovery.correlation[rate_names].abs() < 0.4).all()
    assert (hierarchical_recovery.partial_correlation[rate_names] < 0.5).all()
    assert (hierarchical_recovery.correlation[["sr.gamma", "sr", "sigma", "intercept"]] > 0.7).all()
