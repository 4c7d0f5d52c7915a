"""Figures rendered by the extension."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from srkit import _native

if TYPE_CHECKING:
    from srkit._types import Path


class Figure:
    """A rendered figure, which notebooks display inline."""

    def __init__(self, native: _native.Figure) -> None:
        self._native = native

    @property
    def svg(self) -> str:
        """The figure as SVG."""
        return self._native.svg()

    def save(self, path: Path) -> None:
        """Write the figure to `path`, in the format of its extension: png, svg or pdf."""
        self._native.save(path)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore_figure, (self.svg,)

    def __repr__(self) -> str:
        return "<srkit.Figure: save() writes it as PNG, SVG or PDF>"

    def _repr_svg_(self) -> str:
        return self.svg

    def _repr_png_(self) -> bytes:
        return self._native.render_png()


def plot_result(native: _native.Report, path: Path | None, kind: str | None = None) -> Figure:
    """Draw the figure of `kind` of the result `native`, and save it to `path` if given."""
    figure = Figure(native.draw_figure(kind))
    if path is not None:
        figure.save(path)
    return figure


def _restore_figure(svg: str) -> Figure:
    return Figure(_native.restore_figure(svg))
