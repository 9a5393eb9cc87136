"""HTTP through `kubectl proxy`, and what kubectl has to say when that fails."""

import os
import re
import socket
import sys
import threading
from collections.abc import Mapping
from http.client import HTTPConnection, HTTPException, HTTPResponse

from kubefirm.cli.kubectl import Kubectl
from kubefirm.cli.problems import Problem

_LOG_LINE = re.compile(r"[IWEF]\d{4} [^\]]*\] (?:Error while proxying request: )?|error: ")


class Proxy:
    def __init__(self, kubectl: Kubectl) -> None:
        self._child, self._socket = kubectl.proxy()
        self._complaint, self._complained = "", threading.Event()
        threading.Thread(target=self._listen, daemon=True).start()
        with open(self._child.stdout, "rb", closefd=False) as greeting:
            greeting.readline()  # once it listens, or has ended

    def _listen(self) -> None:
        """Keeps kubectl's errors for ours, and passes on the rest, such as a credential plugin's login link."""
        while chunk := os.read(self._child.stderr, 65536):
            for line in chunk.decode(errors="replace").splitlines(keepends=True):
                if found := _LOG_LINE.match(line):
                    self._complaint = line[found.end() :].strip()
                    self._complained.set()
                else:
                    os.write(sys.stderr.fileno(), line.encode())
        self._complained.set()

    def unreachable(self, cause: object = "kubectl proxy has ended") -> Problem:
        self._complained.wait(0.5)
        self._complained.clear()
        return Problem(f"Cannot reach the cluster: {self._complaint or cause}")

    def open(
        self, method: str, path: str, body: bytes | None, headers: Mapping[str, str], *, timeout: float | None
    ) -> HTTPResponse:
        connection = HTTPConnection("localhost")
        try:
            with socket.socket(socket.AF_UNIX) as connection.sock:  # the response keeps it open
                connection.sock.connect(self._socket)
                connection.sock.settimeout(timeout)
                connection.request(method, path, body, dict(headers))
                return connection.getresponse()
        except (OSError, HTTPException) as error:
            raise self.unreachable(error) from error
