"""Label-based alignment of pandas objects, before their values are read by position."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any


def is_series(value: Any) -> bool:
    """Return whether `value` is a pandas Series."""
    return hasattr(value, "iloc") and value.ndim == 1


def has_default_index(value: Any) -> bool:
    """Return whether the index of the pandas object `value` is 0, 1, 2, ..."""
    return value.index.dtype.kind in "iu" and value.index.tolist() == list(range(len(value)))


def reorder_rows(value: Any, labels: Iterable[Any]) -> Any:
    """Return the rows of the pandas object `value` in the order of `labels`.

    Raises:
        ValueError: The index of `value` is not a permutation of `labels`.
    """
    labels = list(labels)
    if not _is_permutation(value.index, labels):
        raise ValueError(
            f"the index {_format_labels(value.index)} cannot be aligned with "
            f"{_format_labels(labels)}; pass `.to_numpy()` to read the values in order"
        )
    return value.iloc[value.index.get_indexer(labels)]


def align_rows(values: Iterable[Any]) -> list[Any]:
    """Return `values`, with the rows of each pandas object aligned to the first one's index.

    Sorted indexes that differ, such as those of `frame[:-1]` and `frame[1:]`, keep their order.

    Raises:
        ValueError: Two indexes have different labels, and one is not sorted.
    """
    aligned_values, reference = [], None
    for value in values:
        if hasattr(value, "iloc"):
            reference = value.index if reference is None else reference
            are_sorted = reference.is_monotonic_increasing and value.index.is_monotonic_increasing
            if not (
                are_sorted or value.index.equals(reference) or _is_shift(value.index, reference)
            ):
                aligned_values.append(reorder_rows(value, reference))
                continue
        aligned_values.append(value)
    return aligned_values


def align_columns(reference: Any, value: Any) -> Any:
    """Return `value` in the column order of `reference`, if both frames have the same columns."""
    if not all(hasattr(type(frame), "columns") for frame in (reference, value)):
        return value
    names = list(reference.columns)
    is_reordered = names != list(value.columns) and _is_permutation(value.columns, names)
    return value[names] if is_reordered else value


def _is_shift(index: Any, reference: Any) -> bool:
    """Return whether `index` is `reference` with its first label dropped and one appended."""
    return bool(index[:-1].equals(reference[1:]) and not _is_permutation(index, reference))


def _is_permutation(left: Any, right: Any) -> bool:
    return len(left) == len(right) == len(set(left)) and set(left) == set(right)


def _format_labels(labels: Any) -> str:
    return f"[{', '.join(map(repr, list(labels[:4])))}{', ...' if len(labels) > 4 else ''}]"
