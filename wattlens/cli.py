"""The command-line front. Subcommands register in the `wattlens.commands` entry-point group."""

import sys
from importlib.metadata import EntryPoint, entry_points, version
from typing import Annotated

import typer

from wattlens.errors import WattlensError

_GROUP_HELP = {"train": "Train a model and export it to ONNX.", "evaluate": "Score an exported model."}


def main() -> None:
    """Run the subcommand named on the command line."""
    registered = list(entry_points(group="wattlens.commands"))
    asked = [entry for entry in registered if [entry.name.partition(".")[0]] == sys.argv[1:2]]
    try:
        _build_app(asked or registered)(prog_name="wattlens")
    except ModuleNotFoundError as error:
        extras = [extra for entry in asked for extra in entry.extras]
        if not extras:
            raise
        sys.exit(
            f"error: `wattlens {sys.argv[1]}` needs {error.name}, from the `{extras[0]}` extra. "
            f"In the wattlens folder, run: pip install '.[{extras[0]}]'"
        )
    except (WattlensError, OSError) as error:
        sys.exit(f"error: {error}")


def _build_app(entries: list[EntryPoint]) -> typer.Typer:
    # Plain tracebacks: the pretty ones can print local variables, and so secrets.
    app = typer.Typer(
        no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
    )
    app.callback()(_front)
    groups = {"": app}
    for entry in entries:
        group, _, name = entry.name.rpartition(".")
        if group not in groups:
            groups[group] = typer.Typer(no_args_is_help=True, help=_GROUP_HELP.get(group))
            app.add_typer(groups[group], name=group)
        groups[group].command(name)(entry.load())
    return app


def _print_version(asked: bool) -> None:
    if asked:
        print(f"wattlens {version('wattlens')}")
        raise typer.Exit


def _front(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Appliance power, theft leads, segments and advice, from mains readings alone."""
