"""Tables of figures, as Markdown."""

from collections.abc import Iterable

import numpy as np


def markdown_table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    """A float gets three decimals; format any other figure beforehand."""
    titles, *cells = ([_text(cell) for cell in row] for row in [header, *rows])
    widths = [max(3, *map(len, column)) for column in zip(titles, *cells, strict=True)]
    lines = [titles, ["-" * width for width in widths], *cells]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _text(cell: object) -> str:
    return f"{cell:.3f}" if isinstance(cell, float | np.floating) else str(cell)
