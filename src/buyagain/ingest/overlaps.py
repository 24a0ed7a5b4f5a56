"""Keep one copy of the orders that several sources hold."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import pyarrow as pa

from buyagain import progress
from buyagain.arrays import BoolArray
from buyagain.frames import as_array
from buyagain.ingest.inference import TableProfile
from buyagain.ledger.ids import shard_count
from buyagain.ledger.netting import superseded
from buyagain.ledger.records import Kind
from buyagain.ledger.spool import LineSpool


class Overlaps:
    """Ranks sources by the last day that each reaches, and then by the order given."""

    def __init__(self, spans: Mapping[TableProfile, tuple[int, int]]) -> None:
        self._profiles = list(spans)
        wholes: dict[object, tuple[int, int]] = {}
        for profile, (first, last) in spans.items():
            earliest, latest = wholes.get(profile.piece_of or profile, (first, last))
            wholes[profile.piece_of or profile] = min(first, earliest), max(last, latest)
        ranked = sorted(wholes, key=lambda source: wholes[source][1])
        self._ranks = np.array([ranked.index(profile.piece_of or profile) for profile in spans])
        self._reach = {profile: wholes[profile.piece_of or profile][1] for profile in spans}
        self._possible = any(b[0] <= a[1] for a, b in pairwise(sorted(wholes.values())))

    def marked(self, lines: pa.Table, profile: TableProfile, fresh: BoolArray) -> pa.Table:
        """Add `seen`, and what is needed to find and count older copies."""
        seen = pa.array(np.full(len(lines), self._reach[profile], np.int32)).view(pa.date32())
        lines = lines.append_column("seen", seen)
        if not self._possible:
            return lines
        source = np.full(len(lines), self._profiles.index(profile), np.int32)
        return lines.append_column("source", [source]).append_column("fresh", [fresh])

    def resolved(self, spool: LineSpool) -> LineSpool:
        if not self._possible:
            return spool
        by_product = not all(profile.format.whole_orders for profile in self._profiles)
        single = LineSpool()
        for lines in progress.track(spool.shards(), "Merging sources", shard_count(len(spool))):
            if not len(lines):
                continue
            sources = np.asarray(as_array(lines["source"]))
            ranks = self._ranks[sources]
            older = superseded(lines, ranks, ranks, by_product=by_product)
            self._count(lines.filter(older & np.asarray(as_array(lines["fresh"]))))
            single.add(lines.filter(~older).drop_columns(["source", "fresh"]))
        return single

    def _count(self, older: pa.Table) -> None:
        keys = [name for name in ("source", "kind") if name in older.column_names]
        for group in older.group_by(keys).aggregate([([], "count_all")]).to_pylist():
            report, count = self._profiles[group["source"]].report, group["count_all"]
            report.dropped["also in a later source"] += count
            if group.get("kind") == Kind.RETURN:
                report.returns -= count
            else:
                report.kept -= count
