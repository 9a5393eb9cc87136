"""List the models that the company can call, with the prices in force, in USD per million tokens.

Examples:
  kubectl firm models
  kubectl firm models sonnet --provider claude
"""

from argparse import ArgumentParser, Namespace
from functools import partial

from kubefirm.cli import listing
from kubefirm.cli.apiserver import Json
from kubefirm.cli.cluster import Cluster


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("match", nargs="?", metavar="TEXT", help="only names that have this in them")
    parser.add_argument("--provider", metavar="NAME", help="only this provider's")
    listing.add_limit(parser, 0)


def run(options: Namespace, cluster: Cluster) -> None:
    rates = {"INPUT": "input", "OUTPUT": "output", "CACHE READ": "cacheRead", "CACHE WRITE": "cacheWrite"}
    prices = {heading: partial(_price, rate) for heading, rate in rates.items()}
    found = listing.fetch(options, cluster, "models", match=options.match, provider=options.provider)
    listing.show(options, found, {"PROVIDER": "provider", "MODEL": "model", **prices}, right=rates)


def _price(rate: str, model: Json) -> str:
    whole, _, places = model["prices"].get(f"{rate}PerMillionUSD", "").partition(".")
    return f"${whole}.{places:0<2}" if whole else "-"
