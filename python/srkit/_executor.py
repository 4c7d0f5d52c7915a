"""Execution of a recovery's replicates in other processes or on other machines."""

from __future__ import annotations

import zlib
from concurrent.futures import Future, as_completed
from functools import lru_cache
from typing import Any

from srkit import _native


def check_executor(executor: Any) -> None:
    """Raise ValueError unless `executor` is None or has a `submit` method."""
    if executor is not None and not hasattr(executor, "submit"):
        raise ValueError(
            "`executor` must be a Dask client or a concurrent.futures executor,"
            f" not a {type(executor).__name__}"
        )


def run_replicates(session: _native.RecoverySession, executor: Any) -> None:
    """Run the jobs of `session` on `executor`, and record each result as it completes.

    On a failure, the jobs that have not started are cancelled.
    """
    plan = zlib.compress(session.encode_plan(), level=1)
    if hasattr(executor, "get_executor"):
        # If the plan is a task's result, Dask sends it once per worker, and recomputes it if every
        # worker that holds it dies.
        plan, executor = executor.submit(bytes, plan), executor.get_executor(pure=False)
    futures: list[Future[bytes]] = []
    try:
        futures.extend(executor.submit(replicate, plan, job) for job in session.encode_jobs())
        session.record_outcomes((future.result() for future in as_completed(futures)), len(futures))
    finally:
        for future in futures:
            future.cancel()


def replicate(plan: bytes, job: bytes) -> bytes:
    """Run one serialised `job` of the compressed `plan`, and return the serialised result."""
    return _load_worker(plan).run_job(job)


@lru_cache(maxsize=1)
def _load_worker(plan: bytes) -> _native.Worker:
    return _native.Worker(zlib.decompress(plan))
