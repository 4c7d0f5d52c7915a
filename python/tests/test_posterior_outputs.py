"""What a Bayesian fit returns, prints, draws and saves."""

import io
import json
import os
import pickle
import shutil
import signal
import sys
import threading
import warnings
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import srkit

FORMULA = "rt ~ recency(node)"
MODEL = {"family": "lognormal", "subject": "id", "group": "age"}
SAMPLER = {"chains": 2, "draws": 100, "warmup": 100, "seed": 1}
ARGUMENTS = "--family lognormal --subject id --chains 2 --draws 100 --warmup 100 --seed 1"
SUBJECTS = list("abcdef")


@pytest.fixture(scope="module")
def trials():
    """Six subjects of 60 rows, and the subject "c0" with no responses."""
    rng = np.random.default_rng(0)
    frames = []
    for index, subject in enumerate([*SUBJECTS, "c0"]):
        nodes = rng.integers(3, size=60)
        is_repeat = np.append(False, nodes[1:] == nodes[:-1])
        log_rts = rng.normal(6, 0.2) - 0.4 * is_repeat + rng.normal(0, 0.15, 60)
        rts = np.nan if subject == "c0" else np.exp(log_rts)
        columns = {"id": subject, "age": 20 + 3 * index, "node": nodes, "rt": rts}
        frames.append(pd.DataFrame(columns | {"size": rng.normal(size=60)}))
    return pd.concat(frames).sort_values("id", kind="stable", ignore_index=True)


@pytest.fixture(scope="module")
def fit(trials):
    return srkit.fit(trials, FORMULA, **MODEL, **SAMPLER)


@pytest.fixture(scope="module")
def other_fit(trials):
    return srkit.fit(trials, f"{FORMULA} + size", family="lognormal", subject="id", **SAMPLER)


@pytest.fixture(scope="module")
def prior_fit(trials):
    return srkit.fit(trials, FORMULA, **MODEL, prior_only=True, chains=2, draws=100, seed=1)


@pytest.fixture(scope="module")
def ml_fit(trials):
    return srkit.fit(trials, FORMULA, **MODEL, method="ml", seed=1)


@pytest.fixture(scope="module")
def saved_directory(fit, tmp_path_factory):
    directory = tmp_path_factory.mktemp("saved") / "fit"
    fit.save(directory)
    return directory


@pytest.fixture
def directory(saved_directory):
    return Path(shutil.copytree(saved_directory, "fit"))


@pytest.fixture(scope="module")
def arviz():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import arviz
    return arviz


def assert_same_draws(actual, expected):
    assert sorted(actual) == sorted(expected)
    for name, values in expected.items():
        np.testing.assert_array_equal(actual[name], values, err_msg=name)


def replace_member(path, name, content):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for member, value in (members | {name: content}).items():
            archive.writestr(member, value)


def list_svg_texts(figure):
    return list(ElementTree.fromstring(figure.svg).itertext())


def test_draws_agree_with_the_tables(fit):
    draws, parameter_count = fit.draws, len(fit.model.parameters)
    assert draws["parameters"] == fit.model.parameters
    assert (draws["covariates"], draws["subjects"]) == (["age"], fit.model.subjects)
    assert draws["slope"].shape == (2, 100, parameter_count, 1)
    assert draws["centred_sd"].shape == (2, 100, parameter_count)
    assert (draws["n_steps"].dtype, draws["diverging"].dtype) == (np.int64, np.bool_)
    assert draws["n_steps"].min() > 0
    for name, term in [("mean", "mean"), ("slope", "age"), ("sd", "sd")]:
        expected = fit.group.loc[fit.group["term"] == term, "estimate"]
        np.testing.assert_allclose(draws[name].mean((0, 1)).ravel(), expected, rtol=1e-9)
    expected = fit.subjects[fit.model.parameters].astype(float)
    assert expected.isna().any(axis=1).sum() == 1
    np.testing.assert_allclose(draws["subject"].mean((0, 1)), expected, rtol=1e-9)


def test_draw_table_has_a_column_for_each_group_parameter(fit):
    table, index = fit.to_frame("draws"), fit.model.parameters.index("recency")
    assert table.shape == (200, 2 + 3 * len(fit.model.parameters))
    assert table.loc[100, ["chain", "draw"]].tolist() == [2, 1]
    for column, name in [("recency", "mean"), ("recency~age", "slope"), ("sd(recency)", "sd")]:
        np.testing.assert_array_equal(table[column], fit.draws[name][:, :, index].ravel())
    assert list(fit.priors.columns) == ["target", "density"]
    assert list(fit.priors["target"]) == list(table.columns[2:])


def test_fit_without_draws_says_so(ml_fit):
    assert len(ml_fit.priors) == 0
    with pytest.raises(ValueError, match="no draws"):
        _ = ml_fit.draws
    with pytest.raises(ValueError, match="no draws"):
        ml_fit.to_arviz()
    for kind in ["trace", "predictive"]:
        with pytest.raises(ValueError, match="bayes"):
            ml_fit.plot(kind=kind)


@pytest.mark.parametrize("threads", [1, 2, 8])
def test_draws_do_not_depend_on_the_thread_count(trials, fit, threads):
    refit = srkit.fit(trials, FORMULA, **MODEL, **SAMPLER, threads=threads)
    assert_same_draws(refit.draws, fit.draws)


def test_sigint_interrupts_sampling(trials):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    model = srkit.Model(trials, FORMULA, **MODEL)
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(chains=64, warmup=100_000, draws=10, seed=1)
    finally:
        timer.cancel()


def test_draws_survive_saving_and_pickling(fit, other_fit, prior_fit):
    for index, original in enumerate([fit, other_fit, prior_fit]):
        original.save(f"fit{index}")
        for restored in [srkit.load(f"fit{index}"), pickle.loads(pickle.dumps(original))]:
            assert_same_draws(restored.draws, original.draws)
            assert repr(restored) == repr(original)
        with np.load(f"fit{index}/draws.npz") as archive:
            description = json.loads(archive["srkit.json"])
            assert_same_draws({name: archive[name] for name in original.draws}, original.draws)
            assert archive["diverging"].dtype == np.bool_
        assert (description["kind"], description["format_version"]) == ("draws", 1)
        assert (description["chains"], description["draws"], description["seed"]) == (2, 100, 1)


def test_loaded_fit_can_be_saved_to_its_own_directory(fit, directory):
    srkit.load(directory).save(directory)
    assert_same_draws(srkit.load(directory / "fit.json").draws, fit.draws)


def test_fit_opens_without_its_draws(fit, directory):
    (directory / "draws.npz").unlink()
    loaded_fit = srkit.load(directory)
    pd.testing.assert_frame_equal(loaded_fit.group, fit.group)
    with pytest.raises(ValueError, match="without its draws"):
        _ = loaded_fit.draws
    with pytest.raises(ValueError, match="without its draws"):
        loaded_fit.plot(kind="trace")
    loaded_fit.save("copy")
    assert not Path("copy/draws.npz").exists()


def test_refit_removes_only_the_draws_that_srkit_wrote(fit, ml_fit, directory):
    ml_fit.save(directory)
    assert not (directory / "draws.npz").exists()
    (directory / "draws.npz").write_text("a user's file")
    ml_fit.save(directory)
    assert srkit.load(directory).method == "ml"
    with pytest.raises(ValueError, match=r"draws\.npz.*did not write"):
        fit.save(directory)
    assert (directory / "draws.npz").read_text() == "a user's file"


def test_draws_of_another_fit_are_rejected(prior_fit, directory):
    prior_fit.save("prior")
    shutil.copy("prior/draws.npz", directory)
    with pytest.raises(ValueError, match=r"draws\.npz.*another fit"):
        srkit.load(directory)


@pytest.mark.parametrize("damage", ["empty", "truncated", "bit flip"])
def test_corrupt_archive_is_an_error(directory, damage):
    content = bytearray((directory / "draws.npz").read_bytes())
    content[len(content) // 2] ^= 1
    length = {"empty": 0, "truncated": len(content) // 2, "bit flip": len(content)}[damage]
    (directory / "draws.npz").write_bytes(content[:length])
    with pytest.raises(ValueError, match=r"draws\.npz.*corrupt"):
        srkit.load(directory)


@pytest.mark.parametrize(
    "transform",
    [
        lambda sds: sds[:1],
        lambda sds: np.tile(sds, 2),
        lambda sds: -sds,
        lambda sds: sds * np.nan,
        lambda sds: sds.astype(str),
    ],
)
def test_invalid_array_is_an_error(fit, directory, transform):
    np.save(buffer := io.BytesIO(), transform(fit.draws["sd"]))
    replace_member(directory / "draws.npz", "sd.npy", buffer.getvalue())
    with pytest.raises(ValueError, match=r"draws\.npz.*corrupt"):
        srkit.load(directory)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "upgrade srkit"),
        ({"draws": 0}, "corrupt"),
        ({"draws": 2**60}, "another fit"),
        ({"chains": 0}, "another fit"),
    ],
)
def test_invalid_description_is_an_error(directory, change, message):
    with zipfile.ZipFile(directory / "draws.npz") as archive:
        description = json.loads(archive.read("srkit.json"))
    replace_member(directory / "draws.npz", "srkit.json", json.dumps(description | change))
    with pytest.raises(ValueError, match=message):
        srkit.load(directory)


def test_arviz_groups_have_named_coordinates(arviz, fit, other_fit, prior_fit):
    data = fit.to_arviz()
    assert data.posterior["subject"].dims == ("chain", "draw", "subjects", "parameters")
    assert list(data.posterior["subjects"].values) == SUBJECTS
    np.testing.assert_array_equal(
        data.posterior["slope"].sel(parameters="recency", covariates="age").values.ravel(),
        fit.to_frame("draws")["recency~age"],
    )
    assert data.sample_stats["diverging"].dtype == np.bool_
    table = fit.to_frame("log_likelihood")
    np.testing.assert_array_equal(
        data.log_likelihood["response"].sel(subjects="d").values.ravel(),
        table.loc[table["subject"] == "d", "log_likelihood"],
    )
    data = other_fit.to_arviz(log_likelihood=False)
    assert "slope" not in data.posterior
    assert not hasattr(data, "log_likelihood")
    data = prior_fit.to_arviz()
    assert data.prior["mean"].shape == prior_fit.draws["mean"].shape
    assert not hasattr(data, "posterior")


def test_missing_arviz_names_the_extra(fit, monkeypatch):
    monkeypatch.setitem(sys.modules, "arviz", None)
    with pytest.raises(ImportError, match=r"srkit\[arviz\]"):
        fit.to_arviz()


def test_rhat_and_ess_match_arviz(arviz, fit):
    data, names = fit.to_arviz(log_likelihood=False), ["mean", "slope", "sd"]
    expected = {
        "rhat": arviz.rhat(data, var_names=names),
        "ess": arviz.ess(data, var_names=names, method="bulk"),
    }
    for column, values in expected.items():
        for name, term in zip(names, ["mean", "age", "sd"], strict=True):
            actual = fit.group.loc[fit.group["term"] == term, column]
            np.testing.assert_allclose(actual, values[name].values.ravel(), rtol=1e-7)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_elpd_and_pareto_k_match_arviz(arviz, fit, other_fit):
    fits = {"first": fit, "second": other_fit}
    totals = srkit.compare(fits).set_index("model")
    by_subject = srkit.compare(fits, by_subject=True)
    for name, candidate in fits.items():
        loo = arviz.loo(candidate.to_arviz(), pointwise=True, reff=1)
        expected_elpds = (loo.loo_i if arviz.__version__.startswith("0.") else loo.elpd_i).values
        rows = by_subject[by_subject["model"] == name].set_index("id").loc[SUBJECTS]
        np.testing.assert_allclose(rows["pareto_k"], loo.pareto_k.values, atol=1e-6)
        np.testing.assert_allclose(rows["elpd"], expected_elpds, atol=1e-6, rtol=0)
        assert totals.loc[name, "elpd"] == pytest.approx(expected_elpds.sum(), abs=1e-5)
        assert totals.loc[name, "pareto_k"] == pytest.approx(loo.pareto_k.values.max(), abs=1e-6)


def test_nonconvergence_comes_first(fit, saved_directory):
    # 200 draws cannot give every parameter an effective sample size of 400.
    assert not fit.converged
    assert "did not converge" in fit.warnings[0]
    assert repr(fit).startswith(f"Warning: {fit.warnings[0]}")
    assert repr(fit).count(fit.warnings[0]) == 1
    assert fit._repr_html_().startswith("<div><p><strong>Warning:</strong> The chains")
    page = (saved_directory / "report.html").read_text()
    assert page.index("The chains") < page.index("Fitted 6 subjects") < page.index("<table>")


def test_command_warns_before_its_summary(trials, command):
    trials.to_csv("trials.csv", index=False)
    stderr = command(f"fit trials.csv rt~recency(node) {ARGUMENTS} -o fit").stderr
    assert stderr.splitlines()[1].startswith("warning: The chains")
    assert stderr.count("warning: The chains") == 1
    assert stderr.index("warning: The chains") < stderr.index("Fitted 6 subjects")
    assert Path("fit/draws.npz").exists()


def test_command_rejects_a_foreign_archive_before_fitting(trials, command):
    trials.to_csv("trials.csv", index=False)
    Path("fit").mkdir()
    Path("fit/draws.npz").touch()
    process = command.run(f"fit trials.csv rt~recency(node) {ARGUMENTS} -o fit")
    assert process.returncode == 2
    assert "draws.npz" in process.stderr
    assert "Fitted" not in process.stderr


def test_comparison_names_a_fit_with_divergences(fit, directory):
    content = json.loads((directory / "fit.json").read_text())
    content["estimates"]["sampler"]["divergences"] = 3
    (directory / "fit.json").write_text(json.dumps(content))
    with pytest.warns(srkit.FitWarning, match="second has 3 divergent transitions"):
        srkit.compare({"first": fit, "second": directory})


def test_recover_has_no_prior_only_option(fit):
    with pytest.raises(TypeError, match="prior_only"):
        srkit.recover(fit, prior_only=True)


def test_printed_table_leads_with_the_natural_scale(fit, ml_fit):
    lines = repr(fit).split("\n\n")[fit._native.count_critical_warnings() + 1].splitlines()
    assert max(map(len, lines)) <= 100
    header, rate_row = lines[0].split(), lines[1].split()
    assert header[:6] == ["parameter", "term", "natural", "2.5%", "97.5%", "p"]
    assert header[-2:] == ["rhat", "ess"]
    expected = fit.group.loc[0, ["natural", "natural_lower", "natural_upper"]].astype(float)
    np.testing.assert_allclose(np.array(rate_row[2:5], float), expected, rtol=5e-3)
    assert rate_row[-1].isdigit()
    assert "<0.010" in "".join(lines)
    assert "rhat" not in repr(ml_fit)


def test_report_describes_its_estimator(trials, saved_directory, prior_fit, ml_fit):
    map_fit = srkit.fit(trials, FORMULA, **MODEL, method="map", prior="recency=normal(0,1)", seed=1)
    pages = {"bayes": (saved_directory / "report.html").read_text()}
    for name, result in {"prior": prior_fit, "ml": ml_fit, "map": map_fit}.items():
        result.save(name)
        pages[name] = Path(name, "report.html").read_text()
    expected_pages = {
        "<h2>Posterior predictive check": ["bayes"],
        "<h2>Prior predictive check": ["prior"],
        "<h2>The chains": ["bayes"],
        "<h2>Priors": ["bayes", "prior", "map"],
        "<h2>Observed against predicted": ["bayes", "ml", "map"],
        "credible": ["bayes"],
        "confidence": ["ml", "map"],
    }
    for text, names in expected_pages.items():
        assert [name for name, page in pages.items() if text in page] == names, text


def test_figures_of_a_continuous_response(fit, prior_fit):
    texts = list_svg_texts(fit.plot(kind="predictive"))
    assert {"95% posterior predictive", "Percentile", "Mean of rt", "SD of rt"} <= set(texts)
    assert "Mean − predicted" in texts
    assert "95% prior predictive" in list_svg_texts(prior_fit.plot(kind="predictive"))
    assert {"Chain 1", "Chain 2", "recency"} <= set(list_svg_texts(fit.plot(kind="trace")))
    for kind in ["estimates", "predictive", "trace"]:
        assert "NaN" not in fit.plot(kind=kind).svg


def test_user_text_stays_text_in_a_choice_fit():
    rng = np.random.default_rng(0)
    left = rng.integers(3, size=120)
    table = pd.DataFrame({"id": np.arange(120) // 40, "<i>": left, "right": (left + 1) % 3})
    table["choice"] = np.where(rng.random(120) < 0.5, table["<i>"], table["right"])
    table["<b>"] = table["id"] ** 2
    result = srkit.fit(
        table,
        "choice ~ 0 + recency(option)",
        options=["<i>", "right"],
        subject="id",
        group="<b>",
        prior_only=True,
        draws=25,
        seed=1,
    )
    assert {"P(<i>)", "Advantage of <i> in recency"} <= set(
        list_svg_texts(result.plot(kind="predictive"))
    )
    result.save("fit")
    for page in [Path("fit/report.html").read_text(), result._repr_html_()]:
        assert "&lt;b&gt;" in page
        assert "<b>" not in page
        assert "<i>" not in page
