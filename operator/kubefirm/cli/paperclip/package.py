"""Reads a package: its definitions, their names in Kubernetes, and what their references point to."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from kubefirm.api.fields import Name
from kubefirm.cli.paperclip import formats
from kubefirm.cli.paperclip.folder import Folder, PackageError, mapping, normalized

D = TypeVar("D", bound=formats.FrontMatter)
M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")
_MAX_NAME = TypeAdapter(Name).json_schema()["maxLength"]


def validate(model: type[M], fields: Mapping[str, Any], path: str) -> M:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        message = "Input should be fields" if problem["type"] == "model_type" else problem["msg"]
        raise PackageError(path, ": ".join(filter(None, (".".join(map(str, problem["loc"])), message)))) from None


class NameAllocator:
    """Turns slugs into valid and unique names, for one kind of object."""

    def __init__(self, kind: str, slugs: Iterable[str] = ()) -> None:
        self._kind = kind
        self._reserved = {normalized(slug) for slug in slugs}  # a valid slug keeps its name, whatever the order
        self._allocated: set[str] = set()

    def allocate(self, slug: str, *, identity: str) -> str:
        letters = "".join(c for c in unicodedata.normalize("NFKD", normalized(slug)) if not unicodedata.combining(c))
        name = re.sub("[^a-z0-9]+", "-", letters).strip("-")
        if not name or len(name) > _MAX_NAME or name in self._allocated or name in self._reserved - {normalized(slug)}:
            # A digest and not a count, so that adding a file renames nothing else.
            digest = hashlib.sha256(normalized(identity).encode(errors="replace")).hexdigest()[:8]
            name = f"{name[: _MAX_NAME - 9].rstrip('-') or self._kind}-{digest}"
        self._allocated.add(name)
        return name


@dataclass(eq=False)
class Definition(Generic[D]):
    path: str
    fields: D
    body: str
    name: str = ""

    @property
    def slug(self) -> str:
        return self.fields.slug or PurePosixPath(self.path).parent.name

    @property
    def label(self) -> str:
        return self.fields.name or self.name


class Definitions(Generic[D]):
    def __init__(self, folder: Folder, kind: str, definitions: list[Definition[D]]) -> None:
        self._folder, self._kind, self._definitions = folder, kind, definitions
        names = NameAllocator(kind, [definition.slug for definition in definitions])
        self._by_path = {definition.path: definition for definition in definitions}
        self._by_slug: dict[str, list[Definition[D]]] = {}
        self._by_other_name: dict[str, list[Definition[D]]] = {}
        for definition in definitions:
            slug, path = definition.slug, definition.path
            name = definition.name = names.allocate(slug, identity=path)
            if name != normalized(slug):
                folder.warn(path, f"The name {slug} is not valid or is taken, so it became {name}")
            self._by_slug.setdefault(normalized(slug), []).append(definition)
            for other in {name, normalized(definition.label), normalized(PurePosixPath(path).parent.name)}:
                self._by_other_name.setdefault(other, []).append(definition)

    def __iter__(self) -> Iterator[Definition[D]]:
        return iter(self._definitions)

    def find(self, reference: str, *, beside: str) -> Definition[D] | None:
        """By slug, by path or by name."""
        path = self._folder.find(reference, beside=beside) or self._folder.find(reference)
        if path in self._by_path:
            return self._by_path[path]
        found = self._by_slug.get(normalized(reference)) or self._by_other_name.get(normalized(reference), [])
        if len(found) > 1:
            first, second = found[0].path, found[1].path
            raise PackageError(beside, f"{reference} could be the {self._kind} of {first} or of {second}")
        return found[0] if found else None


class Package:
    def __init__(self, root: Path) -> None:
        self.folder = folder = Folder(root)
        self.warn = folder.warn
        if not (path := folder.find("COMPANY.md")):
            raise PackageError("COMPANY.md", "is not a file of the package itself")
        self.company = self._read(path, formats.CompanyFields)
        fields = self.company.fields
        if not fields.format.lower().startswith("agentcompanies/v1"):
            raise PackageError(path, f"schema is {fields.format}, and only agentcompanies/v1 is understood")
        if not (slug := fields.slug or fields.name):
            raise PackageError(path, "its front matter, between two lines of ---, has no name")
        self.company.name = NameAllocator("company").allocate(slug, identity=slug)

        self.settings_path = folder.settings() or ""
        given = mapping(self.settings_path, folder.text(self.settings_path)) if self.settings_path else {}
        self.settings = self._fields(formats.PaperclipSettings, given, self.settings_path)

        self.skills = self._all("skill", folder.named("SKILL.md"), formats.SkillFields)
        # A skill may bring an AGENTS.md or a TASK.md of its own, as an example.
        skill_folders = (normalized(f"{PurePosixPath(skill.path).parent}/") for skill in self.skills)
        in_skills = tuple(prefix for prefix in skill_folders if "/skills/" in f"/{prefix}")

        def outside_skills(name: str) -> list[str]:
            return [path for path in folder.named(name) if not normalized(path).startswith(in_skills)]

        self.agents = self._all("agent", outside_skills("AGENTS.md"), formats.AgentFields)
        self.teams = self._all("team", outside_skills("TEAM.md"), formats.TeamFields)
        self.projects = self._all("project", outside_skills("PROJECT.md"), formats.ProjectFields)
        self.tasks = self._all("task", outside_skills("TASK.md"), formats.TaskFields)

    def settings_of(self, definitions: Definitions[D], section: Mapping[str, T | None]) -> dict[Definition[D], T]:
        found = {}
        for slug, settings in section.items():
            if not (definition := definitions.find(slug, beside=self.settings_path)):
                self.warn(self.settings_path, f"The settings of {slug} were left out: the package has no file for it")
            elif settings:
                found[definition] = settings
        return found

    def _all(self, kind: str, paths: list[str], model: type[D]) -> Definitions[D]:
        return Definitions(self.folder, kind, [self._read(path, model) for path in paths])

    def _read(self, path: str, model: type[D]) -> Definition[D]:
        given, body = self.folder.markdown(path)
        if not given and not body:
            raise PackageError(path, "is empty")
        if not given:
            self.warn(path, "There is no front matter between two lines of ---, so all of the file was taken as text")
        fields = self._fields(model, given, path)
        for reference in fields.includes:
            if not self.folder.find(reference, beside=path):
                self.warn(path, f"The include {reference} is not a file of the package, and was not fetched")
        return Definition(path, fields, body)

    def _fields(self, model: type[M], given: Mapping[str, Any], path: str) -> M:
        fields = validate(model, given, path)
        for name in fields.unknown_fields() if isinstance(fields, formats.Fields) else ():
            self.warn(path, f"The field {name} has no counterpart")
        return fields
