from fleetvet.testing import healthy, unknown, violated
from tests_unit.controls.code import OTHER_TREE
from tests_unit.controls.plants import NO_SSH, claim, file, link, table

test_controls = table(
    "no_lookalikes",
    healthy(
        "a link, and near names",
        link("alias/core", "lib/core"),
        file("x/hardcore/app.py"),
        file("x/core/app.pyi"),
    ),
    healthy("an excluded archive", *OTHER_TREE, claim("code", exclude=["oth*"])),
    healthy("a symlink loop, which is named", link("loop", "loop"), link("lib/up", ""), says="loop"),
    NO_SSH,
    violated(
        "lookalike_found",
        "a second tree",
        *OTHER_TREE,
        says="other/lib/core/app.py; the file to keep: ~/lib/core/app.py",
    ),
    unknown(
        "search_incomplete",
        "the original does not exist either",
        claim("code", module="core.gone", path="~/lib/core/gone.py"),
        says="gone.py",
    ),
    violated("lookalike_found", "in a hidden folder", file(".displaced/core/app.py")),
    violated(
        "lookalike_found",
        "an exclusion that only nearly fits",
        *OTHER_TREE,
        claim("code", exclude=["othe"]),
    ),
    unknown(
        "search_incomplete",
        "a folder that does not exist",
        claim("code", search=["~/nowhere"]),
        says="nowhere",
    ),
    common=[claim("code", module="core.app", path="~/lib/core/app.py", search=["~"])],
)
