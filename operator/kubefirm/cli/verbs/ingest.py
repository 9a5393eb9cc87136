"""Add Markdown, text, HTML and PDF files to the company's knowledge, or bring them up to date.

A file is known by its name, and one in a folder by its path from that folder's name on.

Examples:
  kubectl firm ingest handbook/ pricing.pdf
  kubectl firm ingest --agent writer style-guide.md
"""

import os
import sys
import time
import unicodedata
from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Iterator
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from kubefirm.api.files import FILE_LIMIT, TYPES, type_of
from kubefirm.api.names import INGESTER_ACCOUNT
from kubefirm.cli import output, values
from kubefirm.cli.apiserver import Json
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.figures import counted, why
from kubefirm.cli.problems import Problem, Refusal

_ABOUT_THE_FILE = (400, 413, 415, 422)


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a file, or a folder with all below it")
    parser.add_argument("--agent", type=values.AGENT, metavar="AGENT", help="for this agent alone")
    parser.add_argument("--no-wait", action="store_true", help="return once the files are in, and not yet embedded")


def run(options: Namespace, cluster: Cluster) -> int:
    files = [file for path in options.paths for file in _files(path)]
    if not files:
        raise Problem(f"There are no files there that end in {' '.join(TYPES)}.")
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    results: list[Json] = []
    sent: dict[str, Path] = {}
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        for source, path in bar.track(files, description="Reading files"):
            result = {"path": str(path), "source": source}
            try:
                if (first := sent.setdefault(source, path)) != path:
                    raise Refusal(400, f"{first} has the same name. Ingest the folders that they are in.")
                results.append(result | {"result": _send(cluster, source, path, options.agent)})
            except Refusal as error:
                if error.status not in _ABOUT_THE_FILE:
                    raise
                results.append(result | {"result": "failed", "message": str(error)})
                output.note(f"error: {path}: {error}")
        wait = None if options.no_wait else _await_vectors(cluster, bar, sent, options.agent)
    outcomes = [result["result"] for result in results]
    if not output.data({"items": results}, options.output):
        tally = ", ".join(f"{outcomes.count(outcome)} {outcome}" for outcome in ("ingested", "unchanged", "failed"))
        output.say(f"{counted(len(results), 'file')}: {tally}.")
    if wait:
        output.note(f"warning: embedding waits, and will go on by itself. {wait}")
    return int("failed" in outcomes)


def _files(path: Path) -> Iterator[tuple[str, Path]]:
    """Of a folder, those of known types that are not hidden."""
    root = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name)
    if not path.is_dir():
        yield _source(root.name), path
        return
    others = 0
    for folder, folders, names in os.walk(path, onerror=lambda error: output.note(f"warning: {error}")):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for file in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
            if type_of(file.name):
                yield _source((root.name / file.relative_to(path)).as_posix()), file
            else:
                others += 1
    if others:
        output.note(f"{path}: passed over {counted(others, 'file')} of other types.")


def _source(name: str) -> str:
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="replace"))


def _send(cluster: Cluster, source: str, path: Path, agent: str | None) -> str:
    try:
        if path.stat().st_size > FILE_LIMIT:
            raise Refusal(413, f"A file may have {FILE_LIMIT // 2**20} MiB at most.")
        data = path.read_bytes()
    except OSError as error:
        raise Refusal(400, f"{error.strerror}.") from error
    query = {"source": source, "agent": agent}
    answer = cluster.call("POST", "ingest", data, query=query, account=INGESTER_ACCOUNT, timeout=620)
    return "ingested" if answer["changed"] else "unchanged"


def _await_vectors(cluster: Cluster, bar: Progress, sources: Collection[str], agent: str | None) -> str | None:
    """Why not, if they cannot come now."""
    task, total, pause = bar.add_task("Embedding chunks", total=None), 0, 0.1
    while unfinished := [
        document
        for document in cluster.items("documents", unfinished=True, agent=agent)
        if (document["origin"], document["agent"]) == ("ingest", agent) and document["source"] in sources
    ]:
        if waiting := next((document for document in unfinished if document["status"] == "waiting"), None):
            return why(waiting)
        left = sum(document["chunks"] - document["embedded"] for document in unfinished)
        total = max(total, left)
        bar.update(task, total=total, completed=total - left)
        time.sleep(pause := min(pause * 1.5, 2))
    return None
