"""The draws of a Bayesian fit, as NumPy arrays and for ArviZ."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

from srkit import _native

# The axes of each array that ArviZ gets, after the chain and the draw.
_DIMENSIONS = {
    "mean": ["parameters"],
    "slope": ["parameters", "covariates"],
    "sd": ["parameters"],
    "subject": ["subjects", "parameters"],
    "response": ["subjects"],
}
_DTYPES = {"n_steps": np.int64, "diverging": np.bool_}


def read_archive(native: _native.Fit, kind: str) -> dict[str, Any]:
    """Return the arrays of `kind`, and the labels of their axes as lists."""
    arrays, axes = native.build_archive(kind)
    archive: dict[str, Any] = {
        name: values.reshape(shape).astype(_DTYPES.get(name, np.float64), copy=False)
        for name, shape, (values,) in arrays
    }
    return archive | dict(axes)


def convert_to_arviz(native: _native.Fit, has_log_likelihood: bool) -> Any:
    """Return an `InferenceData` for ArviZ 0.x, or a `DataTree` for later versions."""
    draws = read_archive(native, "draws")
    try:
        arviz = importlib.import_module("arviz")
    except ImportError as error:
        raise ImportError(
            "to_arviz needs ArviZ; install the extra `arviz` with: pip install 'srkit[arviz]'"
        ) from error

    is_fitted = ~np.isnan(draws["subject"][0, 0, :, 0])
    if not is_fitted.all():
        draws["subject"] = draws["subject"][:, :, is_fitted]
        draws["subjects"] = [draws["subjects"][index] for index in np.flatnonzero(is_fitted)]
    names = ["mean", "slope", "sd", "subject"]
    variables = {name: draws[name] for name in names if draws[name].size}
    groups = {"prior" if native.is_prior_only() else "posterior": variables}
    if "posterior" in groups:
        groups["sample_stats"] = {name: draws[name] for name in _DTYPES}
        if has_log_likelihood:
            values = read_archive(native, "log_likelihood")["log_likelihood"]
            groups["log_likelihood"] = {"response": values}

    coordinates = {name: draws[name] for name in ("parameters", "covariates", "subjects")}
    if arviz.__version__.startswith("0."):
        return arviz.from_dict(**groups, coords=coordinates, dims=_DIMENSIONS)
    return arviz.from_dict(groups, coords=coordinates, dims=_DIMENSIONS)
