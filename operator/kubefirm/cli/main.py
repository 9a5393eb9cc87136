"""The entry point: starts kubectl, runs the verb, and turns every failure into a sentence."""

import gc
import io
import os
import sys

from kubefirm.cli.kubectl import head_start
from kubefirm.cli.problems import Problem


def _run(words: list[str]) -> int:
    kubectl = head_start(words)
    from kubefirm.cli import parsers  # all else is imported while kubectl starts

    verb, options = parsers.parse(words)
    return int(verb.run(options, parsers.connect(options, kubectl)) or 0)


def main(words: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = _run(sys.argv[1:] if words is None else words)
        sys.stdout.flush()
        gc.freeze()  # or Python looks through all that it has imported for garbage, on its way out
        return code
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush complains
        return 141
    except (Problem, OSError) as error:
        message = str(error)
    except Exception as error:
        if os.environ.get("KUBEFIRM_DEBUG"):
            raise
        message = f"{type(error).__name__}: {error}\nThis is a bug. KUBEFIRM_DEBUG=1 shows where."
    from kubefirm.cli import output

    output.note(f"error: {message}")
    return 1
