"""Loading of saved results."""

from __future__ import annotations

import pathlib
from typing import TYPE_CHECKING, Any

from srkit import _native
from srkit._features import Features
from srkit._model import Fit
from srkit._network import resolve_network
from srkit._recover import Recovery
from srkit._report import Report
from srkit._results import wrap_results

if TYPE_CHECKING:
    from srkit._types import Path


def load(path: Path) -> Any:
    """Load a saved result from `path`.

    A directory loads as a Fit, Recovery or Network, and an npz as Features, Successor or Sweep.
    """
    input_path = pathlib.Path(path)
    network_files = (input_path / f"{name}.safetensors" for name in ("model", "checkpoint"))
    if input_path.suffix == ".safetensors" or any(file.exists() for file in network_files):
        return resolve_network(path)
    native_result = _native.load(path)
    if isinstance(native_result, _native.Results):
        return wrap_results(native_result, None)
    wrappers: dict[str | None, Any] = {"features": Features, "fit": Fit, "recovery": Recovery}
    return wrappers.get(native_result.get_type_name(), Report)(native_result)
