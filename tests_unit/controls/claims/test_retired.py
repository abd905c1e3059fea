import os

from fleetvet.testing import healthy, unknown, violated
from tests_unit.controls.plants import (
    NO_SSH,
    STOPPED,
    claim,
    environment,
    file,
    link,
    listeners,
    process,
    table,
    unit,
)


def huge(world):
    os.truncate(world.host.write("skills/huge.md"), 17 * 1024 * 1024)


test_controls = table(
    "retired",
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
    violated("still_present", "in a unit's environment", environment(PEER="kit2"), says="environment of a"),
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
    healthy(
        "fleetvet's own cache and outputs",
        file("skills/.cache/fleetvet/1/v/cache/nodeids", "test_retired[kit2]"),
        file("skills/run.json", '{\n "format": "fleetvet-run",\n "fleetvet": "0.1.0",\n "seen": "Kit2"'),
        file("skills/junit.xml", '<testsuite name="fleetvet">Kit2'),
    ),
    violated(
        "still_present", "a note that only mentions fleetvet", file("skills/note.md", "fleetvet finds Kit2")
    ),
    common=[
        file("skills/a.md", "fine"),
        claim("retired", terms=["Kit2"], ports=[7001], files=["~/skills"], exclude=["archive"]),
    ],
)
