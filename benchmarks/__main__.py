"""Run the benchmarks and print each figure beside its baseline, as rows of a Markdown table."""

import importlib
import re
from pathlib import Path
from typing import Annotated

import typer

NAMES = sorted(
    path.stem
    for path in Path(__file__).parent.glob("*.py")
    if re.search(r"^def run\(", path.read_text(), re.M)
)


def main(
    names: Annotated[
        list[str] | None, typer.Argument(help=f"Any of {', '.join(NAMES)}; all by default.")
    ] = None,
    quick: Annotated[bool, typer.Option(help="Small sizes, to see that the benchmarks work.")] = False,
) -> None:
    if unknown := set(names or ()) - set(NAMES):
        raise typer.BadParameter(f"no benchmark is named {', '.join(sorted(unknown))}")
    print("| Work | Measured | Baseline | Target | Met |\n|---|---|---|---|---|", flush=True)
    for name in names or NAMES:
        for figure in importlib.import_module(f"benchmarks.{name}").run(quick):
            met = "-" if figure.met is None else "yes" if figure.met else "**no**"
            print(
                f"| {figure.work} | {figure.measured} | {figure.baseline} | {figure.target} | {met} |",
                flush=True,
            )


if __name__ == "__main__":
    typer.run(main)
