"""Background tasks whose failures are seen. A line at level ERROR also counts in kubefirm_errors_total."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import Context
from typing import Any, TypeVar

from aiohttp import ClientError

from kubefirm.kube.client import ApiError
from kubefirm.store.database import Unavailable

logger = logging.getLogger(__name__)

T = TypeVar("T")
RESTART_SECONDS = 1.0
EXPECTED_ERRORS = (Unavailable, ApiError, ClientError, TimeoutError)  # of another server


def start(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """The caller must keep the task. asyncio itself reports an exception only once nothing refers to the task."""
    task = asyncio.create_task(work, context=Context())  # it outlives the request that happened to start it
    task.add_done_callback(report)
    return task


def report(task: asyncio.Task[Any]) -> None:
    if not task.cancelled() and (error := task.exception()):
        name = getattr(task.get_coro(), "__qualname__", task.get_name())
        logger.error("the background task %s failed", name, exc_info=error)


async def keep_running(loop: Callable[[], Awaitable[object]]) -> None:
    """Starts `loop` again whenever it fails."""
    while True:
        try:
            await loop()
        except Exception as error:
            log_retry(logger, loop.__qualname__, error)
            await asyncio.sleep(RESTART_SECONDS)
        else:
            return


def log_retry(log: logging.Logger, what: str, error: Exception) -> None:
    """Another server's trouble is a warning. Anything else is a fault in Kubefirm, so it is an error."""
    if isinstance(error, EXPECTED_ERRORS):
        log.warning("%s will be retried: %r", what, error)
    else:
        log.error("%s failed, and will be retried", what, exc_info=error)
