"""Plants that the controls on databases share."""

from tests_unit.controls.plants import claim, remove


def database(name="data/main.db", **tables):
    return lambda world: world.host.database(name, **tables)


COMMON = [
    database(notes=[1, 2, 3]),
    claim("databases", path="~/data/main.db", units=["a"], tables={"notes": 3}, search=["~"]),
]


GONE = remove("data/main.db")
