import numpy as np
import pytest
from sqlalchemy import select

from demur.method.search.result import Evaluations
from demur.runs.evaluation_rows import evaluations_hash, read_evaluations, write_evaluations
from demur.runs.tables import evaluations


@pytest.mark.parametrize(("features", "count"), [(3, 7), (16, 40_000), (70, 50)])
def test_a_bulk_copy_stores_what_plain_sql_reads_back(db, features, count):
    rng = np.random.default_rng(0)
    bits = rng.random((count, features)) < 0.5
    counts = rng.integers(5_000_000, size=(4, count), dtype=np.int32)
    sizes, scores = bits.sum(axis=1, dtype=np.int32), rng.normal(size=count)
    given = Evaluations(np.packbits(bits, axis=1, bitorder="little"), sizes, *counts, scores)

    with db.transaction() as session:
        write_evaluations(session, 5, given)
        rows = session.execute(select(evaluations).order_by("position")).all()
        copied = read_evaluations(session, 5, features)

    assert [row.subset for row in rows] == [subset.tobytes() for subset in given.subsets]
    assert [(r.tp, r.fn, r.fp, r.tn) for r in rows] == list(zip(*counts.tolist(), strict=True))
    assert [(r.size, r.score) for r in rows] == list(zip(sizes, scores, strict=True))
    assert evaluations_hash(copied) == evaluations_hash(given)
