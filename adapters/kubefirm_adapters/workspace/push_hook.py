"""A pre-push hook, which looks at the agent's own pushes as the runner looks at its own."""

from __future__ import annotations

import json
import os
import shutil
import sys
from pathlib import Path
from shlex import quote

from kubefirm_adapters.heartbeat import Heartbeat
from kubefirm_adapters.log import Log
from kubefirm_adapters.workspace.git import Git
from kubefirm_adapters.workspace.notes import quoted
from kubefirm_adapters.workspace.screening import Screen

_MAIN = f"import sys; sys.path.insert(0, sys.argv[1]); from {__name__} import main; sys.exit(main(sys.argv[2]))"


def install(heartbeat: Heartbeat, secrets: dict[bytes, str], start: str | None, known: list[str]) -> None:
    hook = heartbeat.paths.workspace / ".git/hooks/pre-push"
    if hook.exists() or shutil.which("git-lfs"):  # which needs this hook to upload its files
        return
    values = {value.hex(): name for value, name in secrets.items()}
    settings = heartbeat.write("push-hook.json", json.dumps({"secrets": values, "start": start, "known": known}))
    command = [sys.executable, "-I", "-S", "-c", _MAIN, str(Path(__file__).parents[2]), str(settings)]
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\nexec {' '.join(map(quote, command))}\n")
    hook.chmod(0o755)


def main(settings_file: str) -> int:
    settings, log = json.loads(Path(settings_file).read_text()), Log()
    env = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    git = Git(Path.cwd(), env, Path(settings_file).parent, log, "PushFailed")
    secrets = {bytes.fromhex(value): name for value, name in settings["secrets"].items()}
    screen = Screen(git, secrets, settings["start"], settings["known"])
    problems = []
    for line in sys.stdin:
        if not (tip := git.commit_at(line.split()[-3])):  # a deletion
            continue
        problems += [f"{quoted(path)} {reason}" for (path, _), reason in screen.findings(tip).items()]
        problems += [f"{quoted(path)} has conflict markers" for path in screen.conflicted_files(tip)]
        if screen.without(tip, ()) != tip:
            problems.append("a commit message holds the value of a Secret")
    for problem in dict.fromkeys(problems):
        log.info(f"not pushed: {problem}")
    if problems:
        log.info("fix these commits, or leave them: when the run ends, all that is safe to push is pushed")
    return 1 if problems else 0
