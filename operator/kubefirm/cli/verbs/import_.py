"""Turn a Paperclip company package into manifests, on standard output. It needs no cluster.

The Company's budget is 0, so nothing runs until you set one. What could not be carried is listed on standard error.

Examples:
  kubectl firm import ./acme > acme.yaml
  kubectl firm import ./acme --image registry.example.com/kubefirm-claude-code | kubectl apply -n acme -f -
"""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter
from pathlib import Path

from kubefirm.cli import output
from kubefirm.cli.apiserver import Json
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.figures import counted
from kubefirm.cli.output import Styled, note

IMAGE = "kubefirm-claude-code"
SHOWN = 3


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="the folder that holds COMPANY.md")
    parser.add_argument("--image", default=IMAGE, type=_image, help="the image of Agents that use Claude Code")
    parser.add_argument("--verbose", action="store_true", help="name every file that a notice is about")


def _image(text: str) -> str:
    if text.split() != [text]:
        raise ArgumentTypeError("must be an image's name, with no spaces")
    return text


def run(options: Namespace, cluster: Cluster) -> None:
    from kubefirm.cli.paperclip import manifests, writing

    objects, losses = manifests.convert(options.folder, image=options.image)
    if options.namespace:
        for found in objects:
            found["metadata"]["namespace"] = options.namespace
    if options.output == "json":
        output.data({"apiVersion": "v1", "kind": "List", "items": objects}, "json")
    else:
        sys.stdout.buffer.write(writing.dump(objects).encode())  # UTF-8 and LF, whatever the terminal's are

    kinds = Counter(found["kind"] for found in objects)
    routines = sum("routine" in found.get("spec", ()) for found in objects)
    counts = (
        f"{counted(kinds['Agent'], 'Agent')}, {counted(kinds['Issue'], 'Issue')} and {counted(routines, 'routine')}"
    )
    note(f"Company {objects[0]['metadata']['name']} has {counts}.")
    if losses:
        note("\n", Styled("Not carried, or changed:", "bold"))
    for what, paths in losses.items():
        shown = paths if options.verbose else paths[:SHOWN]
        more = f" and {len(paths) - len(shown)} more" if paths != shown else ""
        note(f"- {' '.join(what.split())}.\n    ", Styled(" ".join(", ".join(shown).split()) + more, "dim"))
    note("\n", Styled("Before it can work:", "bold"))
    for step in _steps(objects):
        note(f"- {step}")


def _steps(objects: list[Json]) -> list[str]:
    steps = ["Set the Company's spec.monthlyBudgetUSD. At 0, nothing runs."]
    for provider in objects[0]["spec"].get("providers", ()):
        name = provider["apiKeySecretRef"]["name"]
        steps.append(f"Give it a key: kubectl create secret generic {name} --from-file=apiKey=FILE")
    if any(found.get("spec", {}).get("pod", {}).get("image") == IMAGE for found in objects):
        steps.append(f"Replace the image {IMAGE} with yours (--image), from `docker build --target claude-code`.")
    return steps
