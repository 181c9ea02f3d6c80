"""The meters of a fleet's table, and their theft labels."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wattlens.arrays import Floats, Ints
from wattlens.tables.blocks import Block
from wattlens.tables.cells import flags, tidy
from wattlens.tables.table import Table, TableFile

_LABELS = {
    **dict.fromkeys(("1", "1.0", "1,0", "true", "yes", "y", "theft"), 1.0),
    **dict.fromkeys(("0", "0.0", "0,0", "false", "no", "n", "honest", "normal"), 0.0),
    **dict.fromkeys(("", "nan"), np.nan),
}


class Meters:
    """Numbers the meters in the order that they first appear, and keeps their labels."""

    def __init__(self, file: TableFile, column: str | None, label: str | None) -> None:
        self._column, self._label = column, label
        self.names = [name for name in (column, self._label) if name]
        self.ids = pa.array([] if column else [file.path.stem], pa.string())
        self.labels: Floats | None = None

    def number(self, block: Table) -> Ints:
        numbers = np.zeros(len(block), np.int64)
        if self._column:
            ids, codes = block.coded(self._column)
            if (blank := flags(pc.equal(ids, ""))).any():
                raise block.error(int(blank[codes].argmax()), f"there is no meter in column {self._column!r}")
            if (found := pc.index_in(ids, self.ids)).null_count:
                self.ids = pa.concat_arrays([self.ids, ids.filter(found.is_null()).unique()])
                found = pc.index_in(ids, self.ids)
            numbers = found.to_numpy()[codes]
        if self._label:
            self._keep_labels(block, self._label, numbers)
        return numbers.astype(np.int32, copy=False)

    def sort(self, blocks: list[Block]) -> None:
        """Number the meters by id instead, m9 before m10, so that the order of rows changes no result."""
        keys = [
            (re.sub(r"\d+", lambda digits: digits[0].zfill(20), each), each) for each in self.ids.to_pylist()
        ]
        order = np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64)
        self.ids, self.labels = self.ids.take(order), None if self.labels is None else self.labels[order]
        numbers = order.argsort()
        for at, block in enumerate(blocks):
            blocks[at] = block._replace(meters=block.meters._replace(distinct=numbers[block.meters.distinct]))

    def _keep_labels(self, block: Table, name: str, numbers: Ints) -> None:
        """A meter counts as theft if any of its rows says so."""
        texts, codes = block.coded(name)
        labels = [_LABELS.get(text) for text in tidy(texts).to_pylist()]
        if None in labels:
            row = int((codes == labels.index(None)).argmax())
            raise block.error(
                row, f"{texts[codes[row]].as_py()!r} in column {name!r} must be 1 for theft, or 0"
            )
        known = np.empty(0, np.float32) if self.labels is None else self.labels
        self.labels = np.pad(known, (0, len(self.ids) - len(known)), constant_values=np.nan)
        for label in (0.0, 1.0):
            marked = numbers[(np.array(labels) == label)[codes]]
            self.labels[marked] = np.fmax(self.labels[marked], label)
