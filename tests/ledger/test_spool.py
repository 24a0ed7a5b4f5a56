"""Lines go into a spool in batches and come out by shard."""

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from buyagain.days import to_date
from buyagain.ledger.records import LINES
from buyagain.ledger.spool import LineSpool

line = st.fixed_dictionaries(
    {
        "customer": st.sampled_from("abcdefgh"),
        "product": st.sampled_from(["tea", "soap", None]),
        "date": st.integers(0, 99).map(to_date),
        "quantity": st.sampled_from([0.5, 2.0]),
        "amount": st.sampled_from([1.25, None]),
        "order": st.sampled_from(["1001", "1002", None]),
    }
)


def by_customer(lines):
    given_cells = ({name: cell for name, cell in own.items() if cell is not None} for own in lines)
    return sorted(given_cells, key=lambda own: own["customer"])


@given(st.lists(st.lists(line, min_size=1), min_size=1, max_size=3), st.sampled_from([1, 4]))
def test_a_customers_lines_come_out_whole_and_in_order(batches, count):
    spool = LineSpool()
    for batch in batches:
        spool.add(pa.Table.from_pylist(batch, LINES))
    shards = [spool.shard(index, count).to_pylist() for index in range(count)]

    lines = [own for batch in batches for own in batch]
    assert by_customer(own for shard in shards for own in shard) == by_customer(lines)
    in_each = [{own["customer"] for own in shard} for shard in shards]
    assert sum(map(len, in_each)) == len({own["customer"] for own in lines})
