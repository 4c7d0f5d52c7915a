"""The files that a fit writes, and simulation and comparison from a fit."""

import json
import pickle
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import reference_models
from reference_models import OPTIONS, RING, Successor, evaluate_sequence
from scipy import stats

import srkit

FORMULA = "rt ~ sr(node) + x + kind"
FIT_FLAGS = (
    "--family lognormal --subject id --score valid --group age --method hierarchical --seed 1"
)
FILES = ["fit.json", "group.csv", "report.html", "subjects.csv", "trials.csv"]


@pytest.fixture
def table():
    table = reference_models.simulate_study().round(4)
    table.loc[table.index % 9 == 4, ["valid", "rt"]] = 0
    table.insert(0, "onset", 2.5 * table.index)
    table.insert(1, "duration", 0.5)
    table.to_csv("trials.csv", index=False)
    return table


def fit_table(table, formula=FORMULA, **options):
    defaults = {"family": "lognormal", "subject": "id", "score": "valid", "seed": 1}
    return srkit.fit(table, formula, **defaults | {"method": "hierarchical"} | options)


def run_fit_command(command, directory, file="trials.csv", formula=FORMULA):
    return command.run(f"fit {FIT_FLAGS} -o {directory}", file, formula)


def test_cli_output_matches_python(command, table):
    process = run_fit_command(command, "out/full")
    fit = fit_table(table, group="age")
    file_names = sorted(path.name for path in Path("out/full").glob("[!.]*"))
    assert file_names == sorted([*FILES, "srkit-manifest.json"])
    assert "Read 1,120 rows of 8 subjects" in process.stderr
    assert process.stderr.count("warning: ") == len(fit.warnings)
    for name in "group", "subjects", "trials":
        pd.testing.assert_frame_equal(
            pd.read_csv(f"out/full/{name}.csv"), getattr(fit, name), check_dtype=False
        )
    assert list(fit.group) == [
        *["parameter", "term", "estimate", "se", "p", "natural", "variance"],
        *["lower", "upper", "natural_lower", "natural_upper", "rhat", "ess"],
    ]
    assert list(fit.subjects) == ["id", *fit.model.parameters, "nll", "n", "status"]
    pd.testing.assert_frame_equal(
        command.read_table(f"fit {FIT_FLAGS} trials.csv", FORMULA), fit.group
    )


def test_trials_hold_the_input_and_the_regressors(table):
    fit = fit_table(table)
    assert list(fit.trials) == [*table, "sr", "prediction", "residual", "scored"]
    pd.testing.assert_frame_equal(fit.trials[list(table)], table)
    estimates, rows = fit.subjects.iloc[1], fit.trials[table.id == 2]
    sr = evaluate_sequence(
        Successor(estimates["sr.alpha"], estimates["sr.gamma"]), rows.node.to_numpy(), np.zeros(140)
    )[:, 0]
    predictors = (
        estimates.intercept
        + estimates.sr * sr
        + estimates.x * rows.x
        + estimates["kind=b"] * (rows.kind == "b")
    )
    np.testing.assert_allclose(rows.sr, sr, rtol=1e-10)
    np.testing.assert_allclose(
        rows.prediction, np.exp(predictors + estimates.sigma**2 / 2), rtol=1e-10
    )
    np.testing.assert_allclose(rows.residual, rows.rt - rows.prediction, rtol=1e-10)
    assert rows.scored.tolist() == [0, *rows.valid[1:]]
    assert "fit.sr" in fit_table(fit.trials).trials


def test_choice_trials_hold_the_value_of_each_option(table):
    rng = np.random.default_rng(1)
    table["y"] = reference_models.sample_choices(
        rng,
        table,
        6
        * reference_models.evaluate_pairs(
            Successor(gamma=0.5).solve_on_ring(), table[OPTIONS], table.goal
        ),
    )
    fit = srkit.fit(table, "y ~ sr(option, goal)", options=OPTIONS, graph=RING, seed=1)
    estimates = fit.subjects.iloc[0]
    values = reference_models.evaluate_pairs(
        Successor(gamma=estimates["sr.gamma"]).solve_on_ring(), table[OPTIONS], table.goal
    )
    is_chosen = table[OPTIONS].eq(table.y, axis=0).to_numpy()
    np.testing.assert_allclose(fit.trials[[f"sr.{option}" for option in OPTIONS]], values)
    np.testing.assert_allclose(fit.trials.sr, values[is_chosen])
    np.testing.assert_allclose(
        fit.trials.prediction,
        reference_models.compute_choice_probabilities(estimates.sr * values)[is_chosen],
    )


@pytest.mark.parametrize(
    "source_options", [{"graph": RING}, {"experience": reference_models.EXPERIENCE}]
)
@pytest.mark.parametrize("method", ["hierarchical", "ml"])
def test_saved_or_pickled_fit_is_self_contained(table, method, source_options):
    fit = fit_table(
        table.assign(odd=[np.inf, np.nan] * 560),
        "rt ~ sr(node, goal) + x",
        method=method,
        **source_options,
    )
    fit.save("fit")
    for restored_fit in (
        srkit.load("fit"),
        srkit.load("fit/fit.json"),
        pickle.loads(pickle.dumps(fit)),
    ):
        assert str(restored_fit) == str(fit)
        assert restored_fit.trials.equals(fit.trials)
        assert restored_fit.simulate(seed=2).equals(fit.simulate(seed=2))
    model = pickle.loads(pickle.dumps(fit.model))
    assert model.fit(method=method, seed=1).subjects.equals(fit.subjects)


def test_fit_saved_in_format_1_opens(project):
    fit = srkit.load(project / "python/tests/data/fit_format_1.json")
    assert fit.subjects.nll.tolist() == pytest.approx(
        -fit.model.log_likelihood(fit.subjects), rel=1e-12
    )
    assert fit.trials.shape == (60, 12)


def test_corrupt_or_newer_fit_is_rejected(table):
    fit_table(table).save("fit")
    text = Path("fit/fit.json").read_text()
    newer_document, incomplete_document = json.loads(text) | {"format_version": 4}, json.loads(text)
    del incomplete_document["estimates"]["subjects"][0]["natural"][0]
    for content, message in (
        (json.dumps(newer_document), "upgrade"),
        (json.dumps(incomplete_document), "corrupt"),
        (text[:-9], "corrupt"),
    ):
        Path("fit/fit.json").write_text(content)
        with pytest.raises(ValueError, match=message):
            srkit.load("fit")


def test_failed_fit_leaves_existing_files_unchanged(command, table):
    assert run_fit_command(command, "fit").returncode == 0
    original_files = {path: path.read_bytes() for path in Path().rglob("*.*")}
    assert "would replace an input" in run_fit_command(command, ".").stderr
    assert "would replace an input" in run_fit_command(command, "fit", "fit/trials.csv").stderr
    assert "must name a directory" in run_fit_command(command, "results.csv").stderr
    assert run_fit_command(command, "fit", formula="rt ~ sr(nod)").returncode == 1
    assert run_fit_command(command, "new", formula="rt ~ ~").returncode == 2
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == original_files
    assert not Path("new").exists()


class ReportParser(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, text):
        self.text += text


def test_report_is_self_contained_and_escapes_user_text(table):
    name = "z<script>x</script>"
    table = table.assign(
        kind=table.kind.map({"a": "a", "b": name}),
        node=table.node.map(lambda n: f"=<b>{n}"),
        id=name + table.id.astype(str),
    )
    table.loc[:139, "valid"] = 0
    fit = fit_table(table.rename(columns={"rt": "<i>"}), "`<i>` ~ sr(node) + kind")
    fit.save("fit")
    page = ReportParser("fit/report.html")
    assert page.tags.count("svg") == 4
    assert not {"script", "b", "i"} & set(page.tags)
    assert all(link.startswith("data:") for link in page.links)
    for text in f"kind={name}", f'"{name}1"', "=<b>3", fit.methods:
        assert text in page.text
    assert pd.read_csv("fit/trials.csv").node[0] == "'=<b>0"


@pytest.mark.parametrize("kind", ["predictions", "estimates", "surface", "matrix"])
def test_each_figure_is_drawn(table, kind):
    figure = fit_table(table).plot("figure.pdf", kind=kind)
    label = {
        "predictions": "Observed rt",
        "estimates": "sr.alpha",
        "surface": "sr.gamma",
        "matrix": "Successor probability",
    }
    assert f">{label[kind]}<" in figure.svg
    assert Path("figure.pdf").read_bytes().startswith(b"%PDF")


def test_every_file_dialect_gives_the_same_fit(table):
    expected = fit_table("trials.csv", group="age").subjects
    table.to_csv("european.csv", sep=";", decimal=",", encoding="utf-16")
    table.rename(columns=str.upper).to_excel("upper.xlsx", index=False, startrow=2)
    table.astype({"valid": bool}).to_parquet("typed.parquet")
    table.assign(valid=table.valid.map({1: "TRUE", 0: "FALSE"})).to_csv(
        "r.csv.gz", index_label=False
    )
    for subject, rows in table.groupby("id"):
        rows.iloc[:, :: 1 if subject % 2 else -1].to_csv(f"part{subject}.csv", index=False)
    other_sources = [
        sorted(Path().glob("part*.csv")),
        pl.read_csv("trials.csv"),
        table.to_dict("list"),
    ]
    for data in "european.csv", "upper.xlsx", "typed.parquet", "r.csv.gz", *other_sources:
        assert np.array_equal(
            np.array(fit_table(data, group="age").subjects), np.array(expected)
        ), data


def test_each_file_starts_an_episode(table):
    for block, rows in table.groupby("block"):
        rows.to_csv(f"block{block}.csv", index=False)
    assert fit_table(["block0.csv", "block1.csv"]).subjects.equals(
        fit_table(table, episode="block").subjects
    )


def test_polars_input_returns_polars_with_nulls(table):
    trials = fit_table(pl.from_pandas(table.assign(note=["a", None] * 560))).trials
    assert (trials["sr"].null_count(), trials["note"].null_count(), trials["scored"].dtype) == (
        8,
        560,
        pl.Int64,
    )


def test_cli_simulation_matches_python(command, table):
    run_fit_command(command, "fit")
    fit = srkit.load("fit")
    pd.testing.assert_frame_equal(
        command.read_table("simulate fit --seed 4"), fit.simulate(seed=4), check_dtype=False
    )
    simulated_table = command.read_table(
        "simulate trials.csv --parameters fit/subjects.csv --family lognormal"
        " --subject id --score valid --seed 4",
        FORMULA,
    )
    assert simulated_table.rt.tolist() == pytest.approx(fit.simulate(seed=4).rt.tolist())
    table.drop(columns="rt").to_csv("design.csv", index=False)
    process = command(
        "simulate design.csv --parameters sigma=2,intercept=5,kind=b=-1 -o out.parquet", "y ~ kind"
    )
    seed = int(process.stderr.split()[-1])
    parameters = {"sigma": 2, "intercept": 5, "kind=b": -1}
    expected = srkit.simulate("design.csv", "y ~ kind", parameters=parameters, seed=seed)
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected)
    assert "only with a formula" in command.run("simulate fit --family gamma").stderr


def test_new_subjects_are_sampled_from_the_group_distribution():
    table = reference_models.simulate_study(subjects=150, rows=40)
    table["rt"] *= np.exp(0.05 * table.age)
    fit = fit_table(table, "rt ~ x", group="age")
    refit = fit_table(fit.simulate(new_subjects=True, seed=1), "rt ~ x", group="age")
    assert np.abs((refit.group.estimate - fit.group.estimate) / fit.group.se).max() < 3.5
    assert refit.group.variance[2] == pytest.approx(fit.group.variance[2], rel=0.35)
    residual_intercepts = [
        result.subjects.intercept - 0.05 * table.groupby("id").age.first().to_numpy()
        for result in (fit, refit)
    ]
    assert abs(np.corrcoef(residual_intercepts)[0, 1]) < 0.3


def test_ml_comparison_matches_the_aic_and_bic_definitions(table):
    fits = {
        "sr": fit_table(table, method="ml"),
        "recency": fit_table(table, "rt ~ recency(node) + x + kind", method="ml"),
    }
    bics = np.array(
        [
            2 * fit.subjects.nll + parameter_count * np.log(fit.subjects.n)
            for fit, parameter_count in zip(fits.values(), (7, 6), strict=True)
        ]
    )
    result = srkit.compare(fits)
    assert result.parameters.tolist() == [56, 48]
    assert result.bic.tolist() == pytest.approx(bics.sum(1))
    assert result.aic.tolist() == pytest.approx(2 * (result.nll + result.parameters))
    assert result.difference.tolist() == pytest.approx([0, (bics[1] - bics[0]).sum()])
    assert result.se[1] == pytest.approx(8 * stats.sem(bics[1] - bics[0]))
    assert result.pxp[0] > 0.9
    assert result.pxp.sum() == pytest.approx(1)


def test_cli_compares_hierarchical_fits_by_ibic(command, table):
    run_fit_command(command, "full")
    run_fit_command(command, "rival", formula="rt ~ recency(node) + x + kind")
    result = command.read_table("compare rival/ full/")
    assert result.model.tolist() == ["rival", "full"]
    assert result.ibic.tolist() == pytest.approx(
        -2 * result.log_evidence + np.array([18, 21]) * np.log(srkit.load("full").subjects.n.sum())
    )
    assert result.difference[0] > 2 * result.se[0] > 0
    pd.testing.assert_frame_equal(result, srkit.compare(["rival", "full"]))


def test_fits_to_different_rows_are_not_compared(table):
    fit = fit_table(table)
    cases = [
        (fit_table(table, "rt ~ x"), "only one leaves out first rows"),
        (fit_table(table[table.id != 4]), 'different rows: 124 rows and 0 for the subject "4"'),
        (fit_table(table.assign(rt=table.rt / 1000)), "the responses differ"),
        (fit_table(table, method="ml"), "only one is hierarchical"),
    ]
    for other, message in cases:
        with pytest.raises(ValueError, match=message):
            srkit.compare({"one": fit, "other": other})
    assert srkit.compare([fit, fit_table(fit.trials, "rt ~ x", score="scored")]).difference[0] == 0


def test_files_of_a_loaded_fit_are_protected_as_inputs(command):
    srkit.fit(
        reference_models.simulate_study(), "rt ~ sr(node)", subject="id", method="hierarchical"
    ).save("fit")
    trials = Path("fit/trials.csv").read_text()
    assert "would replace an input" in command.run("simulate fit -o fit/trials.csv").stderr
    srkit.load("fit").save("fit")
    assert Path("fit/trials.csv").read_text() == trials
    group = pd.read_csv("fit/group.csv")
    assert group.parameter[group.p.notna()].tolist() == ["sr", "intercept"]


def test_run_directory_does_not_load_as_a_fit():
    srkit.run("t-maze", episodes=2, runs=1).save("run")
    with pytest.raises(ValueError, match="holds no fit"):
        srkit.load("run")


@pytest.mark.parametrize("term", ["sr(option, alpha=0.3, gamma=0.5)", "recency(option, alpha=0.3)"])
def test_option_values_do_not_depend_on_whether_the_row_has_a_choice(term):
    rng = np.random.default_rng(1)
    options = np.array([rng.permutation(4)[:2] for _ in range(80)])
    choices = options[np.arange(80), rng.integers(2, size=80)].astype(float)
    table = pd.DataFrame({"left": options[:, 0], "right": options[:, 1], "choice": choices})

    def get_option_values(table):
        trials = srkit.fit(table, f"choice ~ {term}", options=["left", "right"], seed=1).trials
        return trials.filter(regex="^(sr|recency).(left|right)$").to_numpy()[50]

    expected = get_option_values(table)
    table.loc[50, "choice"] = np.nan
    assert len(expected) == 2
    assert (expected > 0).all()
    assert get_option_values(table) == pytest.approx(expected, rel=1e-12)
