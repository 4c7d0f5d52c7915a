"""Simulation reproduces each paper's claims."""

import pickle
from pathlib import Path

import pandas as pd
import pytest

import srkit

RUSSEK = {
    "look-ahead": "fail fail fail",
    "SR-TD": "pass fail fail",
    "SR-MB": "pass pass fail",
    "SR-Dyna (k = 10,000)": "pass pass pass",
    "SR-Dyna (k = 10)": "pass fail fail",
    "Dyna-Q (k = 10,000)": "pass pass pass",
    "Dyna-Q (k = 10)": "fail fail fail",
    "value iteration": "pass pass pass",
}
FULL_SIZE_CASES = [pytest.param(seed, None, marks=pytest.mark.slow) for seed in (1, 2, 3)]


@pytest.mark.parametrize(("seed", "runs"), [(1, 41), *FULL_SIZE_CASES])
def test_russek_pass_fail_table_is_reproduced(seed, runs):
    claims = srkit.reproduce("russek2017", runs=runs, seed=seed).claims
    tasks = ("latent", "detour", "policy")
    assert claims.claim.tolist() == [f"{agent}: {task}" for agent in RUSSEK for task in tasks]
    assert claims.measured.tolist() == " ".join(RUSSEK.values()).split()
    assert claims.holds.all()


@pytest.mark.parametrize(("seed", "runs"), [(1, 50), *FULL_SIZE_CASES])
@pytest.mark.parametrize("name", ["momennejad2017", "devaluation", "dayan1993", "stachenfeld2017"])
def test_paper_claims_hold(name, seed, runs):
    claims = srkit.reproduce(name, runs=runs, seed=seed).claims
    assert len(claims) >= 3
    assert claims[~claims.holds].to_dict("records") == []


@pytest.mark.parametrize("seed", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in (2, 3))])
def test_gpi_outperforms_successor_features_and_q_learning(seed):
    result = srkit.reproduce("barreto2017", seed=seed)
    assert result.claims.holds.tolist() == [True, True]
    means = result.tables["tasks"].groupby("agent").reward.mean()
    assert means["gpi"] > means["sf"] > means["q-learning"]


def test_claim_fails_with_too_few_runs():
    tables = [srkit.reproduce("russek2017", runs=2, seed=seed).claims for seed in range(3)]
    claims = pd.concat(tables)
    assert not claims.holds.all()
    assert claims.holds.equals(claims.published == claims.measured)


def test_cli_lists_the_papers_and_writes_a_directory(command):
    assert command.read_table("reproduce").name.tolist() == srkit.reproduce().name.tolist()
    cli_table = command.read_table("reproduce devaluation --runs 5 --seed 1 -o out/")
    result = pickle.loads(pickle.dumps(srkit.reproduce("devaluation", runs=5, seed=1, threads=1)))
    assert cli_table.equals(result.claims)
    assert Path("out/claims.csv").read_text().splitlines()[1].endswith(",true")
    files = ["claims.csv", "pressing.csv", "pressing.pdf", "pressing.png", "trade.csv"]
    assert {path.name for path in Path("out").iterdir()} == {
        *files,
        ".srkit-lock",
        "srkit-manifest.json",
    }
    assert (list(result.tables), list(result.figures)) == (["pressing", "trade"], ["pressing"])
    assert 'did you mean "russek2017"' in command.run("reproduce russek").stderr
