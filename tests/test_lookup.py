"""Finding pairs by key, against a dict."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from predictor.lookup import Index, lookup

KEYS = st.integers(-2, 300)


@given(st.sets(KEYS), st.lists(KEYS), st.booleans())
def test_lookup_finds_what_a_dict_finds(table, keys, in_order):
    table, keys = sorted(table), sorted(keys) if in_order else keys
    rows = {key: row for row, key in enumerate(table)}
    assert lookup(np.array(table, np.int64), np.array(keys, np.int64)).tolist() == [rows.get(k, -1) for k in keys]


def test_an_index_keeps_each_key_s_row_and_its_earlier_states():
    rng = np.random.default_rng(0)
    keys, rows = rng.permutation(1000), rng.permutation(1000)
    indices = [Index(np.arange(0), np.arange(0))]
    for part in np.array_split(np.arange(1000), 200):
        part = part[np.argsort(keys[part])]
        indices.append(indices[-1].extended(Index(keys[part], rows[part])))
    assert any(index.added for index in indices)
    for step, index in enumerate(indices):
        assert len(index) == 5 * step
        assert index.find(keys).tolist() == [*rows[: 5 * step], *[-1] * (1000 - 5 * step)]
        assert index.whole.keys.tolist() == sorted(keys[: 5 * step])
