"""Keep one copy of the orders that several sources of one reading hold."""

from collections import Counter
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import pyarrow as pa

from buyagain import progress
from buyagain.ingest.inference import TableProfile
from buyagain.ledger.copies import FIRST_FILE
from buyagain.ledger.ids import shard_count
from buyagain.ledger.moves import merge_shard, shared_orders
from buyagain.ledger.people import recency
from buyagain.ledger.records import LINES, Kind, column_of, day_numbers, kinds_of, standing
from buyagain.ledger.spool import LineSpool
from buyagain.numeric.arrays import BoolArray
from buyagain.output.frames import as_array

UNCOUNTED = -1


class Overlaps:
    """Ranks sources by the last day that each reaches, and then by the order given."""

    def __init__(self, spans: Mapping[TableProfile, tuple[int, int]]) -> None:
        self._profiles = list(spans)
        wholes: dict[object, tuple[int, int]] = {}
        for profile, (first, last) in spans.items():
            earliest, latest = wholes.get(profile.piece_of or profile, (first, last))
            wholes[profile.piece_of or profile] = min(first, earliest), max(last, latest)
        ranked = sorted(wholes, key=lambda source: wholes[source][1])
        self._ranks = {profile: ranked.index(profile.piece_of or profile) for profile in spans}
        self._reach = {profile: wholes[profile.piece_of or profile][1] for profile in spans}
        self.possible = any(b[0] <= a[1] for a, b in pairwise(sorted(wholes.values())))

    def marked(self, lines: pa.Table, profile: TableProfile, fresh: BoolArray) -> pa.Table:
        """Date the lines as copies, and add what the merge and the report need."""
        seen = pa.array(np.full(len(lines), self._reach[profile], np.int32)).view(pa.date32())
        lines = lines.append_column("seen", seen)
        if profile.format.is_net(profile.report.columns):
            lines = lines.append_column("net_until", seen)
        if not self.possible:
            return lines
        marks = {
            "source": pa.repeat(np.int32(FIRST_FILE + self._ranks[profile]), len(lines)),
            "is_piece": pa.repeat(
                not all(p.format.whole_orders for p in self._profiles), len(lines)
            ),
            "counted_in": np.where(fresh, self._profiles.index(profile), UNCOUNTED),
        }
        return pa.table(dict(zip(lines.column_names, lines.columns, strict=True)) | marks)

    def with_recency(self, lines: pa.Table, profile: TableProfile) -> pa.Table:
        """Add how new each line's address is, so that a customer's newest can be told."""
        if "email" not in lines.column_names:
            return lines
        minutes = np.asarray(as_array(column_of(lines, "minute").fill_null(0)), np.int64)
        tie_break = self._ranks[profile] * 24 * 60 + minutes
        found = recency(day_numbers(lines["date"]), self._reach[profile], tie_break)
        return lines.append_column(
            "recency", pa.array(found, mask=np.asarray(lines["email"].is_null()))
        )

    def resolved(self, spool: LineSpool) -> LineSpool:
        if not self.possible:
            return spool
        single, count = LineSpool(), shard_count(len(spool))
        shared = shared_orders(lambda index: spool.shard(index, count), count)
        dropped: Counter[tuple[int, bool]] = Counter()
        for index in progress.track(range(count), "Merging sources", count):
            if len(lines := spool.shard(index, count)):
                merged = merge_shard(lines, shared, index, count)
                dropped.update(_tally(lines))
                dropped.subtract(_tally(standing(merged)))
                single.add(merged.select([n for n in LINES.names if n in merged.column_names]))
        for (place, is_return), lost in (+dropped).items():
            report = self._profiles[place].report
            report.dropped["also in a later source"] += lost
            report.returns -= lost * is_return
            report.kept -= lost * (not is_return)
        return single


def _tally(lines: pa.Table) -> dict[tuple[int, bool], int]:
    """Count the lines that the report has as kept, by source and by whether they are returns."""
    places, is_return = np.asarray(as_array(lines["counted_in"])), kinds_of(lines) == Kind.RETURN
    counts = np.bincount((2 * places + is_return)[places != UNCOUNTED]).tolist()
    return {(key // 2, bool(key % 2)): count for key, count in enumerate(counts)}
