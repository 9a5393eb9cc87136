"""What a person must be told about a run's work: in the log at once, and in the result at the end."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable

from kubefirm_adapters.log import Log

_NAMES_IN_RESULT = 10


def quoted(path: str) -> str:
    """On one line, whatever bytes the name has."""
    return json.dumps(os.fsencode(path).decode(errors="backslashreplace"), ensure_ascii=False)


class Notes:
    def __init__(self, log: Log, mask: Callable[[str], str]) -> None:
        self._log, self._mask = log, mask
        self.lines: list[str] = []

    def add(self, text: str, paths: Iterable[str] = (), *, log_only: bool = False) -> None:
        names = [quoted(path) for path in sorted(paths)]
        full = short = f"{text}: {', '.join(names)}" if names else text
        if (more := len(names) - _NAMES_IN_RESULT) > 0:
            short = f"{text}: {', '.join(names[:_NAMES_IN_RESULT])} and {more} more, which the log names"
        if (short := self._mask(short)) not in self.lines:
            self._log.info(self._mask(full))
            if not log_only:
                self.lines.append(short)

    def left_out(self, reasons: Iterable[tuple[str, str]]) -> None:
        """Takes pairs of a path and why it is left out."""
        by_reason: dict[str, set[str]] = {}
        for path, reason in reasons:
            by_reason.setdefault(reason, set()).add(path)
        for reason, paths in by_reason.items():
            self.add(f"left out, because it {reason}", paths)
