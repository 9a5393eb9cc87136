"""The status question, which a model is asked when it stops without saying what becomes of its Issue."""

from __future__ import annotations

import json
from typing import Any

from kubefirm_adapters import wire
from kubefirm_adapters.results import RunFailure, shorten

QUESTION = """\
You stopped without calling finish. Call finish now with the status of your issue: completed only if the work is \
done, failed if you could not do it, or question if you need an answer from a person. Your last message is kept as \
the result, so give a summary only for the cause of a failure or for the question."""

# Names a file that `kubefirm-tool` creates when its call sets the status, since the adapter does not see that call.
MARKER_VARIABLE = "KUBEFIRM_STATUS_MARKER"

_ENDED = ("completed", "failed")  # phases of a subtask that there is no need to wait for


def is_set_by(tool: str, arguments: str, result: str) -> bool:
    """Whether a tool call that succeeded has said what becomes of the Issue."""
    fields = json_object(result)
    if tool == "finish" or {"status", "request", "next"} <= fields.keys():  # the latter is a pending approval
        return True
    if tool == "create_issue" and "created" in fields:
        return json_object(arguments).get("wait", True) is not False and fields.get("phase") not in _ENDED
    return False


def finish_arguments(given: dict[str, Any], answer: str) -> dict[str, Any]:
    """The arguments of a `finish` that answers the question, changed so that they do not replace the work.

    The summary of `finish` replaces the run's own, which is the answer that the model gave before it was asked.
    """
    status, summary = given.get("status", "completed"), str(given.get("summary") or "").strip()
    if status == "question":
        return {"status": status, "summary": shorten(summary or answer, wire.SUMMARY_LIMIT)}
    if status == "failed":
        cause_and_work = summary if answer in summary else f"{summary}\n\n{answer}".strip()
        return {"status": status, "summary": shorten(cause_and_work, wire.SUMMARY_LIMIT)}
    return {"status": status}


def invalid(error: str) -> RunFailure:
    """For a model whose call of `finish` was refused. The status that it meant may well have been a failure."""
    return RunFailure("BadStatus", f"the model was asked for its status, and gave no valid one. {error}")


def json_object(text: str) -> dict[str, Any]:
    """Empty if the text is anything else."""
    try:
        value = json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
