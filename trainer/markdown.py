"""Tables of figures, as Markdown."""

from collections.abc import Iterable

import numpy as np


def markdown_table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    """A float gets three decimals; format any other figure beforehand."""
    titles, *cells = ([_text(cell) for cell in row] for row in [header, *rows])
    return "\n".join(f"| {' | '.join(line)} |" for line in [titles, ["---"] * len(titles), *cells])


def _text(cell: object) -> str:
    return f"{cell:.3f}" if isinstance(cell, float | np.floating) else str(cell)
