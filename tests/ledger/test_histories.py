"""Flat histories, shards and ids."""

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from buyagain.days import to_day
from buyagain.ledger.ids import customer_keys, ids_in
from buyagain.ledger.records import PEOPLE, Kind
from buyagain.ledger.shard import Shard, people_of
from tests.shops import histories_of, on

customers = st.lists(
    st.dictionaries(st.integers(0, 5), st.lists(st.integers(-5, 30), min_size=1)), max_size=6
)


@given(customers, st.integers(-6, 31))
def test_pairs_and_baskets_before_a_day_match_plain_python(shop, day):
    known = histories_of(*shop).before(day)
    pairs, baskets = known.pairs, known.baskets
    for number, own in enumerate(shop):
        past = {p: sorted({d for d in own[p] if d < day}) for p in sorted(own)}
        expected = [(p, len(days), days[0], days[-1]) for p, days in past.items() if days]
        mine = slice(*pairs.starts[number : number + 2])
        assert list(zip(*(column[mine] for column in pairs[2:]), strict=True)) == expected
        visits = baskets.days[slice(*baskets.starts[number : number + 2])]
        assert visits.tolist() == sorted(set().union(*past.values()))
    assert np.array_equal(baskets.days[baskets.of_row], known.days)
    assert known.quantities.sum() == sum(d < day for own in shop for p in own for d in own[p])


def test_a_return_counts_only_once_it_has_happened():
    lines = pa.table(
        {
            "customer": ["ann", "bob", "bob"],
            "product": ["tea", "tea", "tea"],
            "date": [on(0), on(1), on(5)],
            "quantity": [1.0, 2.0, 2.0],
            "kind": pa.array([Kind.SALE, Kind.SALE, Kind.RETURN], pa.int8()),
        }
    )
    built = Shard.build(
        lines, people_of(ids_in(lines["customer"]), PEOPLE.empty_table()), pa.array(["tea"])
    )

    for shard in (built, Shard.from_table(built.to_table())):
        bob = shard.histories.take(np.array([1]))
        assert bob.quantities.tolist() == []
        assert bob.before(to_day(on(5))).quantities.tolist() == [2]
        assert bob.before(to_day(on(6))).quantities.tolist() == []
        assert bob.before(to_day(on(1))).quantities.tolist() == []


def test_the_hash_that_stored_folders_depend_on_stays_as_defined():
    def key(text):
        value, mask = 0xCBF29CE484222325, (1 << 64) - 1
        for byte in text.encode():
            value = (value ^ byte) * 0x100000001B3 & mask
        for factor in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53):
            value = (value ^ value >> 33) * factor & mask
        return value >> 32

    ids = ["skipped", "00417", "chloé@example.com", ""]
    assert customer_keys(pa.array(ids)[1:]).tolist() == [key(text) for text in ids[1:]]
