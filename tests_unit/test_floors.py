"""What an older version of a dependency got wrong. tests_interop/test_oldest.py runs these on the oldest."""

from fleetvet.wire.http.metrics import series_total


def test_an_exemplar_is_not_read_as_the_value():
    text = 'turns_total{agent="a"} 17 # {trace_id="abc"} 1.0 1700000000\n'
    assert series_total(text, "turns", {"agent": "a"}) == 17
