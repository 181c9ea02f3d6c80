"""Tables of figures, as Markdown."""

from collections.abc import Iterable

import numpy as np


def markdown_table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    """A float gets three decimals; format any other figure beforehand."""
    titles = list(header)
    return "\n".join(
        f"| {' | '.join(map(_text, cells))} |" for cells in (titles, ["---"] * len(titles), *rows)
    )


def _text(cell: object) -> str:
    return f"{cell:.3f}" if isinstance(cell, float | np.floating) else str(cell)
