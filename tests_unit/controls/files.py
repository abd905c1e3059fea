"""Folders, retired things and documents."""

import datetime
import os

from tests_unit.controls.rows import (
    NO_SSH,
    STOPPED,
    claim,
    environment,
    file,
    healthy,
    link,
    listeners,
    process,
    remove,
    table,
    unit,
    unknown,
    violated,
)


def stamped(days, text="status: verified {}"):
    day = datetime.datetime.now(datetime.UTC).date() - datetime.timedelta(days)
    return file("doc.md", text.format(day))


def huge(world):
    os.truncate(world.host.write("skills/huge.md"), 17 * 1024 * 1024)


CONTROLS = [
    *table(
        "folder",
        [
            file("profiles/one/x"),
            file("profiles/two.md"),
            claim("folders", path="~/profiles", entries=["two.md", "one"]),
        ],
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
    ),
    *table(
        "retired",
        [
            file("skills/a.md", "fine"),
            claim("retired", terms=["Kit2"], ports=[7001], files=["~/skills"], exclude=["archive"]),
        ],
        healthy("near misses", file("skills/b.md", "kit20 17001 70010 1.7001 a7001f")),
        healthy("an excluded archive", file("skills/archive/old.md", "Kit2")),
        healthy("a binary file, which is named", file("skills/x.bin", b"\0 7001 "), says="x.bin"),
        NO_SSH,
        violated(
            "still_present",
            "in a file, in capitals",
            file("skills/deep/b.md", "\nuse KIT2_agent"),
            says="b.md:2",
        ),
        violated("still_present", "a port in a file", file("skills/b.md", "http://127.0.0.1:7001/")),
        violated("still_present", "in UTF-16", file("skills/b.md", "port 7001".encode("utf-16"))),
        violated("still_present", "in a file's name", file("skills/kit2.md")),
        violated(
            "still_present", "behind a link", file("elsewhere/b.md", "Kit2"), link("skills/more", "elsewhere")
        ),
        violated(
            "still_present",
            "under a glob",
            file("skills/x/b.md", "Kit2"),
            claim("retired", files=["~/sk*/**/*.md"]),
        ),
        violated("still_present", "in a unit file", file("units/old.service", "ExecStart=/opt/kit2/run")),
        violated("still_present", "in a unit's name", unit("kit2.service", **STOPPED)),
        violated("still_present", "in a command line", process(argv=["run", "--port=7001"])),
        violated(
            "still_present", "in a unit's environment", environment(PEER="kit2"), says="environment of a"
        ),
        violated("still_present", "a listener", listeners(("*", 7001, "x.service"))),
        violated("still_present", "a huge file stops nothing else", huge, file("skills/z.md", "Kit2")),
        unknown(
            "search_incomplete",
            "a glob that matches nothing",
            claim("retired", files=["~/skills/*.txt"]),
            says="*.txt",
        ),
        unknown("search_incomplete", "a huge file", huge, says="huge.md"),
        unknown("search_incomplete", "a symlink loop", link("skills/loop", "skills/loop"), says="loop"),
        unknown(
            "search_incomplete",
            "a pipe",
            lambda world: os.mkfifo(world.host.home / "skills/pipe"),
            says="pipe",
        ),
    ),
    *table(
        "document_fresh",
        [claim("documents", path="~/doc.md", max_age="5d")],
        healthy("a recent stamp", lambda world: stamped(4)(world)),
        healthy("with Markdown around it", lambda world: stamped(0, "\ufeff**Verified:** {}\r\n")(world)),
        NO_SSH,
        violated("document_missing", "no such file"),
        violated("stale_document", "one day too old", stamped(6)),
        violated(
            "stale_document", "a newer note further down", stamped(0, "verified 2020-01-01\nverified {}")
        ),
        healthy("with who did it", lambda world: stamped(0, "verified by ops on {}")(world)),
        violated("no_stamp", "not yet", stamped(0, "Not yet verified: {}")),
        violated("no_stamp", "unverified", stamped(0, "unverified {}")),
        violated("no_stamp", "no such day", file("doc.md", "verified 2026-13-45")),
        violated("no_stamp", "a date in the future", stamped(-3)),
    ),
]
