from fleetvet.testing import healthy, violated
from tests_unit.controls.plants import NO_SSH, claim, file, link, remove, table

test_controls = table(
    "folder",
    healthy("exactly the entries", file("profiles/.hidden")),
    healthy("a number of matches", claim("folders", entries=None, match="*.md", count=1)),
    NO_SSH,
    violated("folder_missing", "no such folder", claim("folders", path="~/profile")),
    violated("wrong_entries", "one more", file("profiles/three"), says="three"),
    violated(
        "wrong_entries",
        "one is a dangling link",
        remove("profiles/two.md"),
        link("profiles/two.md", "nowhere"),
    ),
    violated("wrong_entries", "one too few", claim("folders", entries=None, count=3)),
    violated(
        "wrong_entries",
        "a pattern that matches nothing",
        claim("folders", entries=None, match="*.txt", count=1),
    ),
    common=[
        file("profiles/one/x"),
        file("profiles/two.md"),
        claim("folders", path="~/profiles", entries=["two.md", "one"]),
    ],
)
