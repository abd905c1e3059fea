import shutil
import time

from fixtures.fake_host import RUNNER
from fleetvet.host.programs import Changes
from fleetvet.testing import declare, healthy, unknown, violated
from tests_unit.controls.code import EDITED_SINCE, ONE_UNIT, OTHER_TREE, app
from tests_unit.controls.plants import (
    NO_SSH,
    STOPPED,
    claim,
    environment,
    file,
    giving,
    in_container,
    link,
    process,
    table,
    unit,
)


def runner(source):
    return file(
        "run.py",
        "import os, sys\nfrom pathlib import Path\n" + source + "\nfrom core.app import build\nbuild()\n",
    )


def started_as(*arguments, cwd=""):
    return lambda w: process(
        argv=[a.replace("$HOME", str(w.host.home)) for a in arguments], cwd=f"{w.host.home}/{cwd}"
    )(w)


def swapped_since(world):
    """The folder was renamed into place after the start, so its files are as old as ever."""
    time.sleep(0.02)
    process(started=time.time() - 0.06)(world)
    (world.host.home / "lib").rename(world.host.home / "old")
    (world.host.home / "other/lib").rename(world.host.home / "lib")


def stated(*folders):
    return lambda world: world.declared["host"].update(import_paths=[{"folders": folders}])


def zipped(world):
    shutil.make_archive(world.host.home / "old", "zip", world.host.home / "other/lib")


def notes_path_of(name):
    return lambda facts: facts.get(f"live code path of {name}", "").endswith("/lib/core/app.py")


SITE = "venv/lib/python3.11/site-packages"


IN_VENV = [file("venv/pyvenv.cfg"), runner(""), started_as("$HOME/venv/bin/python", "$HOME/run.py")]


IMAGE_ONLY = claim("code", module=None, path=None)

test_controls = table(
    "live_code",
    giving(healthy("through the process's HOME"), facts=notes_path_of("a")),
    giving(healthy("a unit that no target has", declare(unit=None)), facts=notes_path_of("a.service")),
    healthy("declared through a link", link("alias", "lib"), claim("code", path="~/alias/core/app.py")),
    healthy(
        "through __file__",
        runner(
            "ROOT = Path(__file__).resolve().parent / 'lib'\n"
            "if str(ROOT) not in sys.path:\n    sys.path.insert(0, str(ROOT))"
        ),
    ),
    healthy("through PYTHONPATH", runner(""), environment(PYTHONPATH="$HOME/lib")),
    healthy("with -m", started_as("python", "-u", "-m", "core.app", cwd="lib")),
    healthy(
        "under uvicorn",
        file("bin/uvicorn"),
        started_as("python", "$HOME/bin/uvicorn", "core.app:app", "--app-dir", "lib"),
    ),
    healthy("through a .pth file", *IN_VENV, file(f"{SITE}/x.pth", "$HOME/lib\n")),
    healthy(
        "an editable install",
        *IN_VENV,
        file(f"{SITE}/e.pth", "import __editable__x"),
        file(f"{SITE}/__editable__x.py", "MAPPING = {'core': '$HOME/lib/core'}"),
    ),
    healthy(
        "a folder without __init__.py loses",
        file("core/app.py"),
        runner("sys.path.append(os.environ['HOME'] + '/lib')"),
    ),
    healthy("a later edit of the path", app("sys.path.insert(0, anything)", "import sys")),
    healthy(
        "an import in a function",
        file("run.py", "def main():\n    from core import app\nmain()"),
        environment(PYTHONPATH="$HOME/lib"),
    ),
    NO_SSH,
    unknown("blocked", "a stopped unit", unit(**STOPPED)),
    unknown("not_observed", "not Python", process(executable="/usr/bin/node"), says="node"),
    violated("wrong_tree", "another HOME", environment(HOME="$HOME/other"), says="other/lib/core/app.py"),
    violated(
        "wrong_tree",
        "a copy beside the script",
        file("core/__init__.py"),
        file("core/app.py"),
        runner("sys.path.append('$HOME/lib')"),
    ),
    violated(
        "wrong_tree",
        "the last insert wins",
        runner("sys.path.insert(0, '$HOME/lib')\nsys.path.insert(0, '$HOME/other/lib')"),
    ),
    violated("wrong_tree", "a declared path that does not exist", claim("code", path="~/nowhere/app.py")),
    violated(
        "module_not_imported",
        "only named in a comment",
        file("run.py", "# import core.app"),
        environment(PYTHONPATH="$HOME/lib"),
    ),
    violated(
        "module_not_imported",
        "PYTHONPATH under -I",
        runner(""),
        environment(PYTHONPATH="$HOME/lib"),
        started_as("python", "-I", "run.py"),
    ),
    violated(
        "wrong_tree",
        "gunicorn's --pythonpath",
        file("bin/gunicorn"),
        started_as(
            "python", "$HOME/bin/gunicorn", "--pythonpath", "$HOME/other/lib", "core.app:app", cwd="lib"
        ),
    ),
    violated(
        "module_not_imported",
        "only in a function that nothing calls",
        file("run.py", "def legacy():\n    import core.app"),
        environment(PYTHONPATH="$HOME/lib"),
    ),
    healthy(
        "named to uvicorn.Config",
        file("run.py", "import uvicorn\nuvicorn.Server(uvicorn.Config(app='core.app:app')).run()"),
        environment(PYTHONPATH="$HOME/lib"),
    ),
    unknown(
        "code_unsure",
        "uvicorn's app_dir",
        file("run.py", "import uvicorn\nuvicorn.run('core.app:app', app_dir='other/lib')"),
        environment(PYTHONPATH="$HOME/lib"),
    ),
    unknown(
        "code_unsure",
        "an application named in gunicorn's settings",
        file("bin/gunicorn"),
        started_as("python", "$HOME/bin/gunicorn", "-c", "conf.py", cwd="lib"),
    ),
    violated("code_changed", "edited after the start", EDITED_SINCE, says="app.py"),
    unknown("code_unsure", "a folder swapped after the start", swapped_since),
    unknown(
        "code_unsure",
        "a conditional edit",
        runner("sys.path.append('$HOME/lib')\nif is_testing():\n    sys.path.insert(0, 'other/lib')"),
    ),
    unknown(
        "code_unsure",
        "an edit that cannot be folded",
        runner("sys.path.insert(0, config())"),
        environment(PYTHONPATH="$HOME/lib"),
    ),
    unknown(
        "code_unsure",
        "an edit in a function",
        runner("def boot():\n    sys.path.insert(0, 'other/lib')\natexit.register(boot)"),
        environment(PYTHONPATH="$HOME/lib"),
    ),
    unknown(
        "code_unsure",
        "a variable set in a branch",
        runner("L = '$HOME/lib'\nif flag:\n    L = 'other/lib'\nsys.path.insert(0, L)"),
    ),
    unknown(
        "code_unsure",
        "HOME set before the edit",
        file("run.py", "import os\nos.environ['HOME'] = '/x'\n" + RUNNER),
    ),
    unknown(
        "code_unsure",
        "an import in a fallback",
        file("run.py", "try:\n    import new\nexcept ImportError:\n    import core.app"),
        environment(PYTHONPATH="$HOME/lib"),
    ),
    unknown(
        "code_unsure",
        "a .pth file that runs code",
        *IN_VENV,
        file(f"{SITE}/x.pth", "$HOME/lib\nimport hook"),
    ),
    unknown(
        "code_unsure",
        "a module named at run time",
        file("run.py", "import importlib\nimportlib.import_module(name)"),
    ),
    healthy(
        "a search path that the registry states", runner("sys.path.insert(0, config())"), stated("~/lib")
    ),
    violated(
        "wrong_tree",
        "it states the other tree",
        runner("sys.path.insert(0, config())"),
        stated("~/other/lib"),
    ),
    violated(
        "wrong_tree",
        "an old copy in a zip",
        zipped,
        runner(""),
        environment(PYTHONPATH="$HOME/old.zip:$HOME/lib"),
        says="old.zip/core/app.py",
    ),
    healthy("a container of today's image", in_container(), IMAGE_ONLY, says="nothing has changed"),
    healthy(
        "its Compose file is gone",
        in_container(changes=Changes("the same image", not_checked=("its file",))),
        IMAGE_ONLY,
        shows="untried:  its file",
    ),
    violated("code_changed", "its tag has moved", in_container(changes=Changes("", ("moved",))), IMAGE_ONLY),
    unknown(
        "code_unsure",
        "its file cannot be compared",
        in_container(changes=Changes("", doubt="no")),
        IMAGE_ONLY,
    ),
    unknown("not_observed", "a module, in a container with no Python", in_container()),
    common=[claim("code", module="core.app", path="~/lib/core/app.py", **ONE_UNIT), *OTHER_TREE],
)
