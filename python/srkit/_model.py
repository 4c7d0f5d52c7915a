"""Models and their fits. Each creates the other, so they share a module."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from srkit import _convert, _frames, _native
from srkit._figure import Figure
from srkit._warnings import FitWarning

if TYPE_CHECKING:
    from srkit._types import Array, Columns, Names, Path


class Model:
    """A formula bound to its data, for fitting, simulation or use with an external sampler.

    The arguments are those of `fit`. The table needs no responses if it is only used to simulate.

    Parameters are on the constrained (natural) scale. They can be a mapping from names or a vector,
    shared by all subjects; an array with one row per subject; or a frame or a file like
    `Fit.subjects`.

    >>> model = Model({"state": [1, 2, 1, 2], "y": [0, 1, 0, 1]}, "y ~ 0 + sr(state, gamma=0)",
    ...               family="bernoulli")
    >>> model.parameters
    ['sr.alpha', 'sr']
    >>> model.log_likelihood({"sr.alpha": 0.5, "sr": 0}).round(3).tolist()
    [-2.079]
    """

    _frame: Any = None
    """The input frame, whose columns pass through with their types."""

    def __init__(
        self,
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
        order: Names | None = None,
        filter: Names | None = None,
        encoding: str | None = None,
        na_values: Any = None,
        sheet: str | None = None,
        threads: int | None = None,
    ) -> None:
        arguments = locals().copy()
        if not isinstance(formula, str):
            raise ValueError(f'the formula must be text like "rt ~ sr(node)", not {formula!r}')
        self._frame = _convert.copy_frame(data)
        source, self._library = _convert.convert_data(data if self._frame is None else self._frame)
        arguments["graph"] = None if graph is None else _convert.convert_graph(graph, arguments)[0]
        arguments["experience"] = (
            None if experience is None else _convert.convert_data(experience)[0]
        )
        self._native = _native.model(source, formula, arguments)

    @classmethod
    def _from_native(cls, native: _native.Model, library: str | None, frame: Any) -> Model:
        model = cls.__new__(cls)
        model._native, model._library, model._frame = native, library, frame
        return model

    @property
    def formula(self) -> str:
        """The formula, as it was passed."""
        return self._native.formula()

    @property
    def parameters(self) -> list[str]:
        """The parameter names, in array order."""
        return self._native.parameters()

    @property
    def subjects(self) -> list[Any]:
        """The subjects, in array order. With several `subject` columns, each is a tuple."""
        return [key[0] if len(key) == 1 else tuple(key) for key in self._native.subjects()]

    def log_likelihood(self, parameters: Any) -> Array:
        """Return each subject's log-likelihood at `parameters`."""
        return self._native.log_likelihood(self._convert_parameters(parameters))

    def gradient(self, parameters: Any) -> Array:
        """Return the exact gradient of `log_likelihood`, with shape (subjects, parameters)."""
        return self.log_likelihood_and_gradient(parameters)[1]

    def log_likelihood_and_gradient(self, parameters: Any) -> tuple[Array, Array]:
        """Return `log_likelihood` and `gradient` together, at the cost of the gradient alone."""
        values, gradients = self._native.gradient(self._convert_parameters(parameters))
        return values, gradients.reshape(len(values), -1)

    def fit(
        self,
        *,
        method: str | None = None,
        starts: int | None = None,
        iterations: int | None = None,
        seed: int | None = None,
    ) -> Fit:
        """Estimate the parameters. For the options, see `srkit.fit`."""
        return self._fit_with_options(locals().copy())

    def simulate(self, parameters: Any, *, seed: int | None = None) -> Any:
        """Return the trials as a frame, with responses simulated from `parameters`."""
        simulation = self._native.simulate(self._convert_parameters(parameters), {"seed": seed})
        return _create_simulated_frame(*simulation, seed, self)

    def __repr__(self) -> str:
        return f"{self.formula}\n{self._native.summary()}\nParameters: {', '.join(self.parameters)}"

    def _fit_with_options(self, options: dict[str, Any]) -> Fit:
        result = Fit(self._native.fit(options), self._library, self._frame)
        result._issue_warnings()
        return result

    def _convert_parameters(self, parameters: Any) -> tuple[str, Any]:
        if isinstance(parameters, Mapping) or _convert.is_labelled_series(parameters):
            return _convert.convert_named_parameters(parameters)
        if _convert.is_table(parameters):
            return _convert.convert_data(parameters)[0]
        values = _convert.to_float_array(parameters, "parameters")
        if values.ndim > 2 or values.shape[-1] != len(self.parameters):
            raise ValueError(
                f"parameters must have one column for each of {self.parameters},"
                f" not the shape {values.shape}"
            )
        return "listed", values


class Fit:
    """A fitted model. Its printed form shows the group-level estimates and the warnings."""

    def __init__(self, native: _native.Fit, library: str | None = None, frame: Any = None) -> None:
        self._native = native
        self._library = library
        self._frame = frame
        metadata = native.facts()
        self.method: str = metadata[0]
        """The estimator: hierarchical, ml or pooled."""
        self.seed: int = metadata[1]
        """The random seed of the starting points, either passed or generated."""
        self.converged: bool = metadata[2]
        """Whether the optimisation converged."""
        self.summary: str = native.summary()
        """A one-line summary of the fit."""
        self.warnings: list[str] = metadata[3]
        """Diagnostic warnings about the fit."""

    @classmethod
    def _resolve(cls, source: object) -> Fit:
        if isinstance(source, str | os.PathLike):
            return cls(_native.load_fit(source))
        if not isinstance(source, Fit):
            raise ValueError(f"expected a fit or its directory, not a {type(source).__name__}")
        return source

    @cached_property
    def group(self) -> Any:
        """The group means and slopes: `parameter,term,estimate,se,p,natural,variance`."""
        return _frames.create_frame(self._native.group(), self._library)

    @cached_property
    def subjects(self) -> Any:
        """Each subject's parameters on the constrained scale, then `nll`, `n` and `status`."""
        return _frames.create_frame(self._native.subjects(), self._library)

    @cached_property
    def trials(self) -> Any:
        """The input rows, with each learned term's value, `prediction`, `residual` and `scored`."""
        return _frames.append_columns(self._frame, self._native.trials(), self._library)

    @property
    def model(self) -> Model:
        """The model that was fitted."""
        return Model._from_native(self._native.model(), self._library, self._frame)

    @property
    def methods(self) -> str:
        """A description of the fitting procedure, for the methods section of a paper."""
        return self._native.methods()

    def plot(self, path: Path | None = None, *, kind: str = "predictions") -> Figure:
        """Plot predictions, estimates, surface or matrix, and save it to `path` if given."""
        figure = Figure(self._native.figure(kind))
        if path is not None:
            figure.save(path)
        return figure

    def save(self, folder: Path) -> None:
        """Write group.csv, subjects.csv, trials.csv, report.html, and fit.json for `load`."""
        self._native.save(folder)

    def simulate(
        self,
        *,
        new_subjects: bool | None = None,
        seed: int | None = None,
        threads: int | None = None,
    ) -> Any:
        """Return the trials as a frame, with simulated responses.

        Each subject uses their own estimates or, with `new_subjects`, a sample from the group
        distribution.
        """
        simulation = self._native.simulate(
            {"new_subjects": new_subjects, "seed": seed, "threads": threads}
        )
        return _create_simulated_frame(*simulation, seed, self.model)

    def __repr__(self) -> str:
        return str(self._native)

    def __reduce__(self) -> tuple[Any, ...]:
        return Fit, (self._native, self._library, self._frame)

    def _issue_warnings(self) -> None:
        if self.warnings:
            warnings.warn("\n".join(self.warnings), FitWarning, stacklevel=4)


def _create_simulated_frame(summary: str, columns: Columns, seed: int | None, model: Model) -> Any:
    """Return the simulated trials. A frame cannot store a generated seed, so stderr reports it."""
    if seed is None:
        print(summary, file=sys.stderr)
    return _frames.append_columns(model._frame, columns, model._library, model._native.response())
