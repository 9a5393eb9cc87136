"""Writes what is derived from the models in kubefirm.api and from the gateway's routes. With --check, only compares."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson
import yaml

from hack.crds import crd, structural
from hack.openapi import description
from kubefirm.api.kinds import KINDS
from kubefirm.api.status import Status
from kubefirm.api.vendors import VENDORS

ROOT = Path(__file__).parent.parent
REFERENCE = ROOT / "docs/reference"
NOTICE = "Generated from operator/kubefirm/api by `make generate`."
TABLES_BEGIN = f"<!-- {NOTICE} -->\n"


def rows(schema: dict[str, Any], prefix: str) -> Iterator[str]:
    for name, field in schema.get("properties", {}).items():
        item = field.get("items", field)
        shape = ", ".join(f"`{value}`" for value in item.get("enum", ())) or item.get("type", "number or string")
        if item is not field:
            shape = f"list of {shape}"
        default = "required" if name in schema.get("required", ()) else ""
        if "default" in field and "properties" not in field:
            default = f"`{orjson.dumps(field['default']).decode()}`"
        description = field["description"].replace("*", r"\*")
        yield f"| `{prefix}{name}` | {shape} | {default} | {description} |\n"
        yield from rows(item, f"{prefix}{name}{'.' if item is field else '[].'}")


def table(schema: dict[str, Any]) -> str:
    return "| Field | Type | Default | Meaning |\n|---|---|---|---|\n" + "".join(rows(schema, ""))


def field_tables(definition: dict[str, Any]) -> str:
    """The status fields that all kinds share are left out, because they have a page of their own."""
    parts = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
    shared = structural(Status)["properties"]
    own = {name: field for name, field in parts["status"]["properties"].items() if name not in shared}
    return (
        f"\n## Fields of `spec`\n\n{table(parts['spec'])}"
        "\n## Fields of `status`\n\n[Status](status.md) has the conditions, and the fields that all kinds share.\n\n"
        + table(parts["status"] | {"properties": own})
    )


def with_tables(name: str, tables: str) -> tuple[Path, str]:
    """A reference page, with everything after its notice replaced."""
    page = REFERENCE / f"{name}.md"
    return page, page.read_text().partition(TABLES_BEGIN)[0] + TABLES_BEGIN + tables


def as_yaml(document: dict[str, Any]) -> str:
    # Through JSON, so that YAML has no shared objects to write as anchors.
    return yaml.safe_dump(orjson.loads(orjson.dumps(document)), sort_keys=False, width=110)


def outputs() -> Iterator[tuple[Path, str]]:
    yield (
        REFERENCE / "openapi.yaml",
        f"# Generated from the gateway by `make generate`.\n{as_yaml(description())}",
    )
    values = ROOT / "charts/kubefirm/values.schema.json"
    yield values, re.sub(r'(?<="vendor": {"enum": )\[.*\]', json.dumps(list(VENDORS)), values.read_text())
    for kind in KINDS.values():
        definition = crd(kind)
        text = f"# {NOTICE}\n{as_yaml(definition)}"
        for folder in ("crds", "charts/kubefirm/files/crds"):
            yield ROOT / folder / f"{kind.plural}.yaml", text
        yield with_tables(kind.name.lower(), field_tables(definition))
    yield with_tables("status", f"\n## Shared fields\n\n{table(structural(Status))}")


def main() -> None:
    stale = {path: text for path, text in outputs() if not path.exists() or path.read_text() != text}
    if stale and "--check" in sys.argv:
        sys.exit(f"Run `make generate`; out of date: {', '.join(str(path.relative_to(ROOT)) for path in stale)}")
    for path, text in stale.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


if __name__ == "__main__":
    main()
