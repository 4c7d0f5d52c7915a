"""Parameter recovery, model recovery, tests against a simulated null, and power."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Hashable, Iterable
from contextlib import closing
from typing import TYPE_CHECKING, Any

from srkit import _executor, _native
from srkit._fit import load_named_fits
from srkit._model import Model
from srkit._report import Report
from srkit._warnings import FitWarning

if TYPE_CHECKING:
    from srkit._types import Names, Path


class Recovery(Report):
    """The results of refitting simulated data. The first of its `kinds` is the main result."""

    @property
    def seed(self) -> int:
        """The random seed, either passed or generated."""
        return int(self._native.seed())

    @property
    def warnings(self) -> list[str]:
        """Diagnostic warnings about the recovery."""
        return list(self._native.warnings())

    def save(self, path: Path, *, kind: str | None = None) -> None:
        """Write all results to a directory for `load`, or one table as csv, tsv or parquet."""
        if kind is None:
            self._native.save(path)
        else:
            super().save(path, kind=kind)

    def __repr__(self) -> str:
        return "\n\nWarning: ".join([super().__repr__(), *self.warnings])


def recover(
    source: Any,
    formula: str | None = None,
    *,
    replicates: int | None = None,
    sizes: int | Iterable[int] | None = None,
    test: str | None = None,
    null: Any = None,
    parameters: Any = None,
    spread: dict[str, float] | None = None,
    seed: int | None = None,
    folder: Path | None = None,
    executor: Any = None,
    method: str | None = None,
    starts: int | None = None,
    iterations: int | None = None,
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
    order: Names | None = None,
    filter: Names | None = None,
    encoding: str | None = None,
    na_values: Any = None,
    sheet: str | None = None,
    threads: int | None = None,
) -> Recovery:
    """Simulate responses on the observed sequences, refit them, and report the recovery.

    The options from `family` onward are those of `fit`, and apply with a formula.

    Args:
        source: A fit or its folder; several, as for `compare`, for model recovery; a `Model`; or a
            table of trials, with a `formula`. The last two need `parameters`.
        replicates: How many data sets to simulate, of each model and size. Default: 100.
        sizes: The numbers of subjects to simulate. Default: as many as there are.
        test: A learned term, to test against simulations of the model without it.
        null: A simpler fit or its folder, to test against simulations of it.
        parameters: The truth: a mapping of the group's means, in which "sr.gamma~age" is a slope on
            the fitting scale, or each subject's values, in any form that `Model` takes. What a
            mapping leaves out is taken from the fit.
        spread: The true standard deviations between subjects, on the fitting scales.
        seed: If not given, the folder's, or one is drawn and kept as `Recovery.seed`.
        folder: Where to keep each replicate, go on from those there, and write the results.
        executor: A Dask client or any `concurrent.futures` executor, to run the replicates.
        method: How to refit. Default: as each was fitted.
        starts: How many starts to search from. Default: as each was fitted.
        iterations: For hierarchical, the most iterations. Default: 300.
        threads: The number of threads. Default: all.

    >>> truth = {"intercept": 1, "x": 2, "sigma": 3}
    >>> line = recover({"x": range(20)}, "y ~ x", parameters=truth, replicates=2000, seed=1)
    >>> line.to_frame().set_index("parameter").coverage["x"].round(2).item()
    0.95
    """
    arguments = locals().copy()
    model_options = {
        name: arguments[name] for name in list(inspect.signature(Model).parameters)[1:]
    }
    if formula is not None:
        source = Model(source, **model_options)
    elif any(value is not None for name, value in model_options.items() if name != "threads"):
        raise ValueError("a fit has its own model, so options such as `family` need a `formula`")

    named_sources: list[tuple[str, Any]]
    named_sources = (
        [(source.formula, source)] if isinstance(source, Model) else load_named_fits(source)
    )
    if parameters is not None and named_sources:
        first = named_sources[0][1]
        model = first if isinstance(first, Model) else first.model
        arguments["parameters"] = model._convert_parameters(parameters)
    if null is not None:
        arguments["null"] = next((name, fit._native) for name, fit in load_named_fits([null]))

    candidates = [(name, candidate._native) for name, candidate in named_sources]
    _executor.check_executor(executor)
    with closing(_native.Pending(candidates, folder, arguments)) as session:
        if executor is None:
            session.run()
        else:
            _executor.run_replicates(session, executor)
        recovery = Recovery(session.finish(), named_sources[0][1]._library)
    if recovery.warnings:
        warnings.warn("\n".join(recovery.warnings), FitWarning, stacklevel=2)
    return recovery
