import sqlite3

from caretune.tuning.search import states
from caretune.tuning.search.states import StateTable


def test_states_never_pass_their_bound_and_go_with_their_stage(monkeypatch):
    monkeypatch.setattr(states, "MOST_BYTES", 10)
    table = StateTable(sqlite3.connect(":memory:"))
    table.write(0, 1, {"a": b"1234", "b": b"1234"})
    table.write(0, 2, {"a": b"12", "c": b"1"})
    table.write(0, 1, {"a": b"123456"})
    assert (table.read(0, 1, "abc"), table.read(0, 2, "abc")) == ({"a": b"123456", "b": b"1234"}, {})

    table.keep_only(0, 1, {"b"})
    table.write(0, 2, {"c": b"123456"})
    assert StateTable(table.database).sizes == table.sizes == {(0, 1, "b"): 4, (0, 2, "c"): 6}
    table.keep_only(0, 2, {"c"})
    assert table.total == 6
