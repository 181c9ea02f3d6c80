"""Names as people type them: "Heat pump" and "heat_pump" are one item, "ASHBY" and "Ashby" one town."""

from collections import Counter
from collections.abc import Iterable
from unicodedata import normalize


def plain(name: str) -> str:
    return normalize("NFKC", name).casefold().replace(" ", "_").replace("-", "_")


def usual_spellings(names: Iterable[str]) -> dict[str, str]:
    """For each name, its commonest spelling among them."""
    counts = Counter(names)
    usual = {plain(name): name for name in sorted(counts, key=lambda name: (counts[name], name))}
    return {name: usual[plain(name)] for name in counts}
