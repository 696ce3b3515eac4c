"""Running independent pieces of work: here, in local processes, or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, TypeVar

from ldpsim import __version__
from ldpsim.errors import ClusterError
from ldpsim.threads import one_thread

T = TypeVar("T")

CONNECT_SECONDS = 10


def run_all(
    work: Iterable[Callable[[], T]], jobs: int = 1, scheduler: str | None = None
) -> Iterator[T]:
    """The result of each piece of work, in the order in which they finish."""
    from joblib import Parallel, delayed, parallel_config

    with ExitStack() as stack:
        if scheduler:
            stack.enter_context(_connect(scheduler))
            stack.enter_context(parallel_config("dask", wait_for_workers_timeout=CONNECT_SECONDS))
        parallel = Parallel(
            -1 if scheduler else jobs, return_as="generator_unordered", batch_size=1
        )
        try:
            yield from parallel(delayed(_run)(piece, __version__) for piece in work)
        except _lost_worker_errors(scheduler) as error:
            raise ClusterError(
                f"the workers were lost ({type(error).__name__}). Finished trials are kept, so "
                "run the same command again"
            ) from error


def _run(piece: Callable[[], T], version: str) -> T:
    if version != __version__:
        raise ClusterError(f"a worker has ldpsim {__version__}, not {version}")
    with one_thread():
        return piece()


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise ClusterError("a scheduler needs Dask: install ldpsim's `cluster` extra") from error
    try:
        return Client(scheduler, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ClusterError(f"cannot reach the Dask scheduler at {scheduler}: {error}") from error


def _lost_worker_errors(scheduler: str | None) -> tuple[type[BaseException], ...]:
    from concurrent.futures import BrokenExecutor, CancelledError

    if not scheduler:
        return (BrokenExecutor,)
    from distributed import KilledWorker

    return (KilledWorker, CancelledError, OSError)
