"""Repeats jobs in the background, each at its own pace."""

import threading
import time
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from typing import Callable, Mapping


class Chores:
    """`periods` has the seconds from one start of each to the next. Leaving `with` ends them."""

    def __init__(self, periods: Mapping[Callable[[], None], float]) -> None:
        self._is_over = threading.Event()
        self._pool = ThreadPoolExecutor(len(periods))
        self._runs: list[Future[None]] = [self._pool.submit(self._repeat, job, period)
                                          for job, period in periods.items()]

    def _repeat(self, job: Callable[[], None], period: float) -> None:
        due = time.monotonic()
        while not self._is_over.wait(due - time.monotonic()):
            job()
            due += period

    def run_for(self, seconds: float) -> None:
        """Fails as soon as one of them does."""
        for run in wait(self._runs, seconds, FIRST_EXCEPTION).done:
            run.result()

    def __enter__(self) -> "Chores":
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_over.set()
        self._pool.shutdown()
        self.run_for(0)
