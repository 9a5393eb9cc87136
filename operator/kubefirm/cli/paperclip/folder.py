"""A package's files. Nothing outside its folder is opened, and paths are compared as on Windows."""

import os
import posixpath
import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from pathlib import Path
from typing import Any

import yaml

from kubefirm.client import UserError

MAX_FILES = 50_000
MAX_FILE_BYTES = 2**20
MAX_PACKAGE_BYTES = 64 * 2**20
MAX_DEPTH = 30
MAX_EXPANDED = 4 * 2**20  # characters, with every alias written out
_NODE_COST = 16
_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^---[ \t]*$", re.MULTILINE)
_SETTINGS = (".paperclip.yaml", ".paperclip.yml")


class PackageError(UserError):
    def __init__(self, path: object, cause: str) -> None:
        super().__init__(f"{path}: {cause}")
        self.cause = cause


def normalized(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\\", "/").casefold()


class Folder:
    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise PackageError(root, "is not a folder")
        self.root = root.resolve()
        self.warnings: dict[str, list[str]] = defaultdict(list)  # each warning, and the files that it is about
        self.unread: set[str] = set()
        self._files: dict[str, tuple[str, Path]] = {}
        self._bytes = 0
        if not any(normalized(entry.name) == "company.md" for entry in self.root.iterdir()):
            raise PackageError(root / "COMPANY.md", "is missing, so this is not a company package")
        self._list()
        self.paths = [self._files[key][0] for key in sorted(self._files)]

    def warn(self, path: str, warning: str) -> None:
        if path not in self.warnings[warning]:
            self.warnings[warning].append(path)

    def find(self, reference: str, *, beside: str = "") -> str | None:
        """Only a listed file is found, so no reference leads outside."""
        found = self._files.get(
            posixpath.normpath(posixpath.join(posixpath.dirname(normalized(beside)), normalized(reference)))
        )
        return found[0] if found else None

    def settings(self) -> str | None:
        return next(filter(None, map(self.find, _SETTINGS)), None)

    def named(self, name: str) -> list[str]:
        return [path for path in self.paths if normalized(path).endswith(f"/{normalized(name)}")]

    def files_beside(self, path: str) -> list[str]:
        """The other files in this one's folder, and below."""
        prefix = normalized(posixpath.dirname(path)) + "/"
        start, end = (bisect_left(self.paths, edge, key=normalized) for edge in (prefix, prefix + "\U0010ffff"))
        return [other for other in self.paths[start:end] if other != path]

    def text(self, path: str) -> str:
        file = self._files[normalized(path)][1]
        self.unread.discard(path)
        try:
            if (size := file.stat().st_size) > MAX_FILE_BYTES:
                raise PackageError(path, f"is larger than {MAX_FILE_BYTES // 2**20} MiB")
            self._bytes += size
            if self._bytes > MAX_PACKAGE_BYTES:
                raise PackageError(path, f"takes the package past {MAX_PACKAGE_BYTES // 2**20} MiB of text")
            text = file.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise PackageError(path, f"line {line} is not UTF-8; save the file as UTF-8") from None
        except OSError as error:
            raise PackageError(path, f"cannot be read: {error.strerror}") from None
        if "\0" in text:
            raise PackageError(path, "has NUL characters; save the file as UTF-8")
        return text

    def markdown(self, path: str) -> tuple[dict[str, Any], str]:
        """The front matter and the body."""
        text = self.text(path)
        if not (opening := _OPENING.match(text)):
            return {}, text.strip()
        if not (closing := _CLOSING.search(text, opening.end())):
            raise PackageError(path, "the front matter has no closing ---")
        padding = "\n" * opening[0].count("\n")  # so that errors name the file's own lines
        return mapping(path, padding + text[opening.end() : closing.start()]), text[closing.end() :].strip()

    def _list(self) -> None:
        def raise_error(error: OSError) -> None:
            raise PackageError(error.filename, f"cannot be read: {error.strerror}")

        for parent, folders, files in os.walk(self.root, onerror=raise_error):
            folders[:] = sorted(name for name in folders if _is_included(name))
            links = [name for name in folders if Path(parent, name).is_symlink()]
            for name in sorted([*filter(_is_included, files), *links]):
                self._add(Path(parent, name))

    def _add(self, file: Path) -> None:
        path = file.relative_to(self.root).as_posix().replace("\\", "/")  # as some zip files from Windows unpack
        target = Path(os.path.realpath(file))
        if not target.is_relative_to(self.root):
            self.warn(path, "A link that leads outside the package was not followed")
        elif not target.is_file() or not all(map(_is_included, target.relative_to(self.root).parts)):
            self.warn(path, "Only plain files, and links to those that are not hidden, are read")
        elif other := self.find(path):
            raise PackageError(path, f"differs from {other} only in letter case; remove one")
        elif len(self._files) == MAX_FILES:
            raise PackageError(self.root, f"has more than {MAX_FILES:,} files")
        else:
            self._files[normalized(path)] = (path, target)
            self.unread.add(path)


def _is_included(name: str) -> bool:
    """Hidden files are skipped, because they may hold secrets, as .env and .git/config do."""
    clutter = ("node_modules", "__macosx", "__pycache__", "thumbs.db", "desktop.ini")
    return normalized(name) in _SETTINGS or not (name.startswith(".") or normalized(name) in clutter)


def mapping(path: str, text: str) -> dict[str, Any]:
    """Reads untrusted YAML. Every scalar stays text, so that `name: No` and `1.10` survive."""
    try:
        node = yaml.compose(text, yaml.BaseLoader)
        value = _Expander().expand(node, depth=0) if node else None
    except yaml.MarkedYAMLError as error:
        # Not str(error), which quotes the line, and the line may hold a secret.
        cause = ", ".join(filter(None, (error.context, error.problem)))
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if "\xa0" in "".join(text.split("\n")[max(line - 2, 0) : line]):
            cause += ". There is a no-break space on that line or the one before, which YAML does not take for a space"
        raise PackageError(path, f"line {line}: {cause}") from None
    except yaml.reader.ReaderError as error:
        raise PackageError(path, f"line {text.count(chr(10), 0, error.position) + 1} has a control character") from None
    except RecursionError:
        raise PackageError(path, f"nests deeper than {MAX_DEPTH} levels") from None
    if not isinstance(value, dict | None):
        raise PackageError(path, "must hold YAML fields, such as `name: Acme`")
    return value or {}


class _Expander:
    def __init__(self) -> None:
        self._size = 0

    def expand(self, node: yaml.Node, *, depth: int) -> Any:
        self._size += _NODE_COST + (len(node.value) if isinstance(node, yaml.ScalarNode) else 0)
        if self._size > MAX_EXPANDED:
            raise _error_at(node, f"with its aliases written out it is larger than {MAX_EXPANDED // 2**20} MiB")
        if depth > MAX_DEPTH:
            raise _error_at(node, f"nests deeper than {MAX_DEPTH} levels")
        if isinstance(node, yaml.SequenceNode):
            return [self.expand(item, depth=depth + 1) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            return self._fields(node, depth=depth + 1)
        if re.search("[\0\ud800-\udfff]", node.value):
            raise _error_at(node, "has an escape that is not a character; write the character itself")
        null = isinstance(node, yaml.ScalarNode) and not node.style and node.value.lower() in ("", "~", "null")
        return None if null else node.value

    def _fields(self, node: yaml.MappingNode, *, depth: int) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(name := self.expand(key, depth=depth), str):
                raise _error_at(key, "a field's name must be text")
            if name in fields:
                raise _error_at(key, f"{name} is given twice")
            fields[name] = self.expand(value, depth=depth)
        merged = fields.pop("<<", [])
        for base in merged if isinstance(merged, list) else [merged]:
            if not isinstance(base, dict):
                raise _error_at(node, "<< must refer to fields")
            fields = base | fields
        return fields


def _error_at(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
