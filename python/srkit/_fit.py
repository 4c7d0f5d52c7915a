"""The commands that fit, simulate and compare models."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from srkit import _frames, _native

# Pickles from earlier releases look up `Fit` in this module.
from srkit._model import Fit, Model
from srkit._warnings import FitWarning

if TYPE_CHECKING:
    from srkit._types import Names, Path


def fit(
    data: Any,
    formula: str,
    *,
    family: str | None = None,
    subject: Names | None = None,
    score: str | None = None,
    score_first: bool | None = None,
    episode: Names | None = None,
    options: Names | None = None,
    lapse: bool | None = None,
    graph: Any = None,
    directed: bool | None = None,
    weight: str | None = None,
    repeats: str | None = None,
    experience: Any = None,
    states: Iterable[Hashable] | None = None,
    group: Names | None = None,
    method: str | None = None,
    starts: int | None = None,
    iterations: int | None = None,
    seed: int | None = None,
    order: Names | None = None,
    filter: Names | None = None,
    encoding: str | None = None,
    na_values: Any = None,
    sheet: str | None = None,
    threads: int | None = None,
) -> Fit:
    """Fit a model of reaction times or choices. Its warnings are also issued as one `FitWarning`.

    Args:
        data: One row a trial: a path, several, a data frame, or a mapping of columns.
        formula: The response and the terms, such as "rt ~ sr(node) + recency(node) + C(block)".
        family: normal, lognormal, shifted-lognormal, gamma, bernoulli or choice. If not given,
            normal, or choice with `options`.
        subject: The columns that tell subjects apart.
        score: Only rows where this column is true are scored. Every row teaches the learners.
        score_first: Also score the first row of each episode, with sr = 0.
        episode: A change in these columns clears traces and breaks the sequence.
        options: For choices, the columns that hold the options. In the formula, `option` is each.
        lapse: Fit a share of choices that are made at random.
        graph: The graph on which `sr(a, b)` is solved: anything that `solve` takes.
            If its edge list has the `subject` columns, each subject has their own.
        directed: That graph's edges go only one way.
        weight: That graph's column of weights, as in `solve`.
        repeats: How its repeated edges are combined, as in `solve`.
        experience: What `sr(a, b)` is learned from: anything that `learn` takes. If it has the
            `subject` columns, each subject learns from their own rows.
        states: Every state of the learners. If not given, those in each subject's rows.
        group: Columns with one value a subject, on which the group's means depend.
        method: hierarchical, ml (each subject alone) or pooled (shared rates). If not given,
            hierarchical, or ml for one subject.
        starts: How many starts to search from. If not given, 1 for hierarchical, and else more,
            the more rates are free.
        iterations: For hierarchical, the most iterations. Default: 300.
        seed: The seed of the starts. If not given, one is drawn and kept as `Fit.seed`.
        order: Sort each subject's rows by these columns. If not given, a trial counter that runs
            backward is an error, and "none" accepts that.
        filter: Keep only the rows that meet conditions like "type=picture", "key!=space" or
            "block>0". Others are removed without breaking the sequence.
        encoding: The encoding of text that is not UTF-8. If not given, it is guessed and reported.
        na_values: The values that mean missing. In a file they replace NA, NaN, None and the like.
        sheet: The sheet of a workbook. If not given, the one with the required columns.
        threads: The number of threads. Default: all.

    >>> fit({"x": [0, 1, 2, 3], "y": [1, 2, 6, 7]}, "y ~ x").subjects["x"].round(6).tolist()
    [2.2]
    """
    arguments = locals().copy()
    estimator_options = {
        name: arguments.pop(name) for name in ("method", "starts", "iterations", "seed")
    }
    return Model(**arguments)._fit_with_options(estimator_options)


def simulate(
    source: Any,
    formula: str | None = None,
    *,
    parameters: Any = None,
    new_subjects: bool | None = None,
    seed: int | None = None,
    family: str | None = None,
    subject: Names | None = None,
    score: str | None = None,
    score_first: bool | None = None,
    episode: Names | None = None,
    options: Names | None = None,
    lapse: bool | None = None,
    graph: Any = None,
    directed: bool | None = None,
    weight: str | None = None,
    repeats: str | None = None,
    experience: Any = None,
    states: Iterable[Hashable] | None = None,
    order: Names | None = None,
    filter: Names | None = None,
    encoding: str | None = None,
    na_values: Any = None,
    sheet: str | None = None,
    threads: int | None = None,
) -> Any:
    """Simulate responses from a fit or its directory, or from a table, a formula and `parameters`.

    This calls `Fit.simulate` or `Model.simulate`. For the other options, see `fit`.

    Args:
        threads: The number of threads. Default: all.
    """
    arguments = locals().copy()
    for name in "source", "parameters", "new_subjects", "seed":
        del arguments[name]
    if formula is not None and parameters is not None and not new_subjects:
        return Model(source, **arguments).simulate(parameters, seed=seed)
    del arguments["threads"]
    if parameters is not None or any(value is not None for value in arguments.values()):
        raise ValueError(
            "pass either a fit without model options, or a table, a formula and `parameters`"
        )
    return Fit._resolve(source).simulate(new_subjects=new_subjects, seed=seed, threads=threads)


def compare(
    fits: Mapping[str, Fit | Path] | Iterable[Fit | Path],
    *,
    folds: int | None = None,
    by_subject: bool | None = None,
    threads: int | None = None,
) -> Any:
    """Compare fits to the same rows. `fits` may be a mapping from names, and may hold directories.

    The frame has one row per fit. Hierarchical fits have `log_evidence` and `ibic`, and other fits
    have `nll`, `aic` and `bic`. `difference` is the last of those criteria minus its minimum, `se`
    is the standard error of that difference over subjects, `frequency` is the estimated fraction of
    subjects who follow the model, and `pxp` is the protected exceedance probability.

    Args:
        folds: Also give `held_out`, the log-likelihood of held-out subjects, from so many refits.
            For ml and pooled fits, it is that of held-out rows.
        by_subject: Give one row for each subject of each fit.
        threads: The number of threads. Default: all.
    """
    options, named_fits = locals().copy(), load_named_fits(fits)
    columns = _native.compare(
        [(name, candidate._native) for name, candidate in named_fits], options
    )
    for name in (name for name, candidate in named_fits if not candidate.converged):
        warnings.warn(f"{name} did not converge", FitWarning, stacklevel=2)
    return _frames.create_frame(columns, named_fits[0][1]._library)


def load_named_fits(fits: Any) -> list[tuple[str, Fit]]:
    """Return one or more fits, each named by its mapping key, its formula or its directory."""
    if isinstance(fits, Mapping):
        return [(str(name), Fit._resolve(source)) for name, source in fits.items()]
    is_collection = isinstance(fits, Iterable) and not isinstance(fits, str)
    return [
        (_get_default_name(source), Fit._resolve(source))
        for source in (fits if is_collection else [fits])
    ]


def _get_default_name(source: object) -> str:
    return source.model.formula if isinstance(source, Fit) else str(source)
