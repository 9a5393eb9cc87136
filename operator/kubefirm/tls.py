"""The gateway's certificate, as the kubelet mounts its Secret and renews it in place."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from kubefirm import tasks

logger = logging.getLogger(__name__)

RELOAD_SECONDS = 10.0


class Context:
    """Takes up new files while it runs. Open connections keep what they began with."""

    def __init__(self, folder: Path, *, server: bool) -> None:
        self._files = [folder / name for name in (("tls.crt", "tls.key") if server else ("ca.crt",))]
        self._protocol = ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT
        self._load: Callable[..., None] = (
            ssl.SSLContext.load_cert_chain if server else ssl.SSLContext.load_verify_locations
        )
        self._loaded: list[bytes] = []
        self.ssl = ssl.SSLContext(self._protocol)
        self.refresh()

    @property
    def certificates(self) -> str:
        return self._loaded[0].decode()

    def refresh(self) -> None:
        files = [file.resolve() for file in self._files]  # so that they cannot change between the two loads
        if (contents := [file.read_bytes() for file in files]) == self._loaded:
            return
        # First on a spare one: a key that does not fit its certificate would leave the context with neither.
        for context in (ssl.SSLContext(self._protocol), self.ssl):
            self._load(context, *files)
        self._loaded = contents
        logger.info("loaded %s", self._files[0])

    async def reload_forever(self) -> None:
        while True:
            await asyncio.sleep(RELOAD_SECONDS)
            try:
                self.refresh()
            except OSError as error:
                logger.error("cannot load %s, so the last one stays in use: %s", self._files[0], error)


@asynccontextmanager
async def renewed(folder: Path | None, *, server: bool) -> AsyncIterator[Context | None]:
    """None if the gateway has no TLS."""
    if folder is None:
        yield None
        return
    context = Context(folder, server=server)
    task = tasks.start(tasks.keep_running(context.reload_forever))
    try:
        yield context
    finally:
        task.cancel()
