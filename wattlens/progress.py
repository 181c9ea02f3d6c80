"""Progress of long work, on standard error."""

import sys
from typing import NoReturn

from tqdm import tqdm


def progress(doing: str, total: int) -> "tqdm[NoReturn]":
    """A bar that shows once the work has taken two seconds. In a log it is redrawn seldom."""
    return tqdm(
        desc=doing,
        total=total,
        delay=2,
        leave=False,
        mininterval=0.2 if sys.stderr.isatty() else 2,
        bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
    )
