"""Turn a Paperclip company package into manifests, on standard output. It needs no cluster.

The Company's budget is 0, so nothing runs until you set one. What could not be imported is listed on standard error.

Examples:
  kubectl firm import ./acme > acme.yaml
  kubectl firm import ./acme --image registry.example.com/kubefirm-claude-code | kubectl apply -n acme -f -
"""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter
from pathlib import Path

from kubefirm.cli.terminal import output
from kubefirm.client import Client, Json
from kubefirm.client.formatting import Styled, pluralize

DEFAULT_IMAGE = "kubefirm-claude-code"
PATHS_PER_WARNING = 3


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="the folder that holds COMPANY.md")
    parser.add_argument("--image", default=DEFAULT_IMAGE, type=_image, help="the image of Agents that use Claude Code")
    parser.add_argument("--verbose", action="store_true", help="name every file that a warning is about")


def _image(text: str) -> str:
    if text.split() != [text]:
        raise ArgumentTypeError("must be an image's name, with no spaces")
    return text


def run(options: Namespace, client: Client) -> None:
    from kubefirm.cli.paperclip import manifests

    objects, warnings = manifests.convert(options.folder, image=options.image)
    if options.namespace:
        for manifest in objects:
            manifest["metadata"]["namespace"] = options.namespace
    if options.output == "json":
        output.structured({"apiVersion": "v1", "kind": "List", "items": objects}, "json")
    else:
        sys.stdout.buffer.write(manifests.to_yaml(objects).encode())  # UTF-8 and LF, whatever the terminal's are

    kinds = Counter(manifest["kind"] for manifest in objects)
    routines = sum("routine" in manifest.get("spec", ()) for manifest in objects)
    counts = f"{pluralize(kinds['Agent'], 'Agent')}, {pluralize(kinds['Issue'], 'Issue')}"
    output.notice(f"Company {objects[0]['metadata']['name']} has {counts} and {pluralize(routines, 'routine')}.")
    if warnings:
        output.notice("\n", Styled("Not imported, or changed:", "bold"))
    for warning, paths in warnings.items():
        shown = paths if options.verbose else paths[:PATHS_PER_WARNING]
        more = f" and {len(paths) - len(shown)} more" if paths != shown else ""
        output.notice(f"- {' '.join(warning.split())}.\n    ", Styled(" ".join(", ".join(shown).split()) + more, "dim"))
    output.notice("\n", Styled("Before it can work:", "bold"))
    for step in _next_steps(objects):
        output.notice(f"- {step}")


def _next_steps(objects: list[Json]) -> list[str]:
    steps = ["Set the Company's spec.monthlyBudgetUSD. At 0, nothing runs."]
    for provider in objects[0]["spec"].get("providers", ()):
        name = provider["apiKeySecretRef"]["name"]
        steps.append(f"Give it a key: kubectl create secret generic {name} --from-file=apiKey=FILE")
    if any(manifest.get("spec", {}).get("pod", {}).get("image") == DEFAULT_IMAGE for manifest in objects):
        steps.append("Build an image with `docker build --target claude-code`, and give its name with --image.")
    return steps
