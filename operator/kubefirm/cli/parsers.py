"""The command line: finds the verb, and parses its arguments."""

import sys
from argparse import REMAINDER, SUPPRESS, ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import NoReturn

from kubefirm.cli import VERBS, output
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.kubectl import FLAGS, Kubectl


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        output.note(f"error: {message}\nSee `{self.prog} --help`.")
        sys.exit(2)


def _parser(verb: str, about: str, epilog: str, formats: Sequence[str] | None) -> Parser:
    program = "kubefirm" if sys.argv[0].endswith("kubefirm") else "kubectl firm"
    parser = Parser(
        prog=f"{program} {verb}".strip(),
        usage=None if verb else "%(prog)s VERB [options]",
        description=about,
        epilog=epilog,
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    shared = parser.add_argument_group("as in kubectl")
    shared.add_argument("-n", "--namespace", metavar="NAME", help="the company's namespace")
    for flag, words in FLAGS.items():
        shared.add_argument(flag, action="append", metavar="FILE" if "config" in flag else "NAME", help=words)
    if formats != ():
        shared.add_argument("-o", "--output", choices=formats, help="the format, for programs")
    return parser


def top_parser() -> Parser:
    verbs = "\n".join(f"  {name:<15}{summary}" for name, (_, summary) in VERBS.items())
    about = f"See and steer a company of agents.\n\nverbs:\n{verbs}"
    parser = _parser("", about, "Each verb's --help has examples.", None)
    parser.add_argument("--version", action="store_true", help="print the plugin's version")
    parser.add_argument("words", nargs=REMAINDER, help=SUPPRESS)
    return parser


def verb_parser(verb: str) -> tuple[ModuleType, Parser]:
    module = import_module(f"kubefirm.cli.{VERBS[verb][0]}")
    about, heading, examples = (module.__doc__ or "").partition("Examples:")
    parser = _parser(verb, about, heading.lower() + examples, getattr(module, "FORMATS", ("json", "yaml")))
    module.arguments(parser)
    return module, parser


def parse(words: list[str]) -> tuple[ModuleType, Namespace]:
    """The verb's module and its options. For help, the version or a mistake, it prints that and exits."""
    top = top_parser()
    shared = vars(top.parse_args(words))
    if shared.pop("version"):
        from importlib.metadata import version

        output.say(version("kubefirm"))
        top.exit()
    verb, *words = shared.pop("words") or ["help"]
    if verb == "help":
        (verb_parser(words[0])[1] if words and words[0] in VERBS else top).print_help()
        top.exit()
    if verb not in VERBS:
        from difflib import get_close_matches

        top.error(f"there is no verb {verb}." + "".join(f" Try {near}." for near in get_close_matches(verb, VERBS, 1)))
    if chosen := shared["output"]:  # only the verb knows its formats
        words = [f"--output={chosen}", *words]
    module, parser = verb_parser(verb)
    parse_words = parser.parse_args if "--" in words else parser.parse_intermixed_args
    return module, parse_words(words, Namespace(**shared, verb=verb))


def connect(options: Namespace, started: Kubectl | None = None) -> Cluster:
    """A kubectl that has been started is used only if it has the very flags that were parsed."""
    flags = [f"{flag}={value}" for flag in FLAGS for value in getattr(options, flag[2:].replace("-", "_")) or ()]
    return Cluster(options.namespace, started if started and started.flags == flags else Kubectl(flags))
