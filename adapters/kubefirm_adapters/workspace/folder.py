"""The working folder. It may be a volume that outlives the run, that other runs share, or that has other files."""

from __future__ import annotations

import fcntl
import json
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from kubefirm_adapters.log import Log
from kubefirm_adapters.results import RunFailure
from kubefirm_adapters.workspace.notes import quoted

OWN = ".kubefirm-volume"  # the lock, the record of the last run, and work that was not pushed


class Folder:
    def __init__(self, volume: Path, mounts: Iterable[str], scratch: Path, log: Log) -> None:
        """Takes the volume and clears the last run from it, or else takes a folder of the pod's own."""
        self.path, self._log = volume, log
        self.foreign = {OWN}  # paths that are neither committed nor deleted
        self.foreign |= {str(Path(mount).relative_to(volume)) for mount in mounts if volume in Path(mount).parents}
        if not self._lock():
            obstacle = "another run is using it"
        else:
            self._clear_last_run()
            obstacle = "it has a .git that Kubefirm did not make" if os.path.lexists(volume / ".git") else ""
        if obstacle:
            self.path, self.foreign = Path(tempfile.mkdtemp(dir=scratch, prefix="workspace-")), {OWN}
            log.info(f"working in {self.path}, and not in {volume}, because {obstacle}")
        self.foreign |= {path.name for path in self.path.iterdir()}
        self._record(own=None, saved=False)

    def make_room(self, tracked: Collection[str]) -> None:
        """Lets the repository share a folder with other files, but never overwrite one."""
        files, folders = set(tracked), _folders_of(tracked)
        pending, self.foreign = list(self.foreign), set()
        while pending:
            name = pending.pop()
            path = self.path / name
            if name in folders and path.is_dir() and not path.is_symlink():
                pending += [f"{name}/{child.name}" for child in path.iterdir()]
            elif name in files or name in folders:
                message = f"a volume has {quoted(str(path))}, and so does the repository: move it, or its mount"
                raise RunFailure("CloneFailed", message, permanent=True)
            else:
                self.foreign.add(name)
        self._record(own=None, saved=False)

    def is_foreign(self, name: str) -> bool:
        return name in self.foreign or not self.foreign.isdisjoint(_folders_of([name]))

    def exclude_patterns(self) -> bytes:
        escaped = (re.sub(r"([\\*?\[ ])", r"\\\1", name).replace("\n", "?") for name in sorted(self.foreign))
        return os.fsencode("".join(f"/{name}\n" for name in escaped))

    def set_aside(self, names: Iterable[str]) -> Path:
        (self.path / OWN).mkdir(exist_ok=True)
        target = Path(tempfile.mkdtemp(dir=self.path / OWN, prefix="unsaved-"))
        for name in names:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).rename(target / name)
        return target

    def finish(self, *, saved: bool) -> None:
        """Tells the next run which files are this one's, and whether it may delete them."""
        with suppress(OSError):  # such as a full disk. The next run then deletes nothing.
            self._record(own=list(self._all_but(self.foreign)), saved=saved)

    def _lock(self) -> bool:
        """Held until the runner exits. An agent can delete the file, and NFS shares only a file's lock."""
        (self.path / OWN).mkdir(exist_ok=True)
        for path, flags in ((self.path, os.O_RDONLY), (self.path / OWN / "lock", os.O_RDWR | os.O_CREAT)):
            try:
                fcntl.flock(os.open(path, flags, 0o660), fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            except OSError:  # a file system without such locks
                continue
        return True

    def _clear_last_run(self) -> None:
        try:
            last = json.loads((self.path / OWN / "last-run.json").read_text())
        except (FileNotFoundError, ValueError):
            return
        names = list(self._all_but(self.foreign | set(last["foreign"])))
        if last["own"] is not None:  # else the run was killed, and anything new may be its work
            own = set(last["own"])
            names = [name for name in names if name in own or own & _folders_of([name])]
        if not names:
            return
        # Moved first, so that a file which cannot be deleted is still out of the way.
        target = self.set_aside(names)
        if last["saved"]:
            shutil.rmtree(target, ignore_errors=True)
        else:
            self._log.info(f"an earlier run did not push all of its work. Its files are now in {target}")

    def _all_but(self, kept: set[str]) -> Iterator[str]:
        shared, pending = _folders_of(kept), [self.path]
        while pending:
            for path in list(pending.pop().iterdir()):
                name = str(path.relative_to(self.path))
                if name in kept:
                    continue
                if name in shared and path.is_dir() and not path.is_symlink():
                    pending.append(path)
                else:
                    yield name

    def _record(self, *, own: list[str] | None, saved: bool) -> None:
        (self.path / OWN).mkdir(exist_ok=True)
        draft = self.path / OWN / "last-run.new"
        draft.write_text(json.dumps({"foreign": sorted(self.foreign), "own": own, "saved": saved}))
        draft.replace(draft.with_suffix(".json"))


def _folders_of(paths: Iterable[str]) -> set[str]:
    return {path[: slash.start()] for path in paths for slash in re.finditer("/", path)}
