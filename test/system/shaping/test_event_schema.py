"""`Record.json()` holds every event that a system test reads against the schema."""

import json

import pytest

from harness import Record

TIME = "2026-12-25T10:00:00.123456Z"
UPDATE = {
    "v": 1,
    "id": "01a2aca4-a17b-71c8-8000-00000000002a",
    "source": "shop",
    "seq": 42,
    "at": TIME,
    "txid": 7,
    "tx_at": TIME,
    "schema": "public",
    "table": "t",
    "table_id": 8,
    "op": "update",
    "key": {"id": 1},
    "old": {"v": None},
    "new": {"v": 1},
}


def read(event):
    return Record(0, 0, b"{}", json.dumps(event).encode(), ()).json()


def test_it_needs_every_field_of_a_bare_update_but_the_key():
    assert read(UPDATE) == UPDATE
    for missing in UPDATE.keys() - {"key", "op"}:
        with pytest.raises(AssertionError, match="must contain"):
            read({name: value for name, value in UPDATE.items() if name != missing})


@pytest.mark.parametrize(
    "change",
    [
        *({"op": op} for op in ("insert", "delete", "truncate", "refill", "part", "upsert")),
        {"seq": "42"},
        {"at": "2026-12-25T10:00:00Z"},
        {"actor": None},
        {"masked": []},
        {"omitted": ["v"]},
        {"fingerprint": "abc"},
        {"undeclared": 1},
    ],
    ids=str,
)
def test_it_refuses(change):
    with pytest.raises(AssertionError):
        read(UPDATE | change)
