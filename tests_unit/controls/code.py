"""Live code: which file it is, and what it does."""

import textwrap
import time

from fixtures.fakes.host import RUNNER
from tests_unit.controls.rows import (
    NO_SSH,
    STOPPED,
    claim,
    environment,
    file,
    healthy,
    link,
    process,
    table,
    unit,
    unknown,
    violated,
)

ONE_UNIT = {"units": ["a"]}
OTHER_TREE = [
    file("other/lib/core/__init__.py"),
    file("other/lib/core/app.py", "def build():\n    print(reply.flag)\n"),
]
EDITED_SINCE = process(started=time.time() - 3600)
ROUTE = 'get(f"{base}/v1/route")'


def runner(source):
    return file(
        "run.py",
        "import os, sys\nfrom pathlib import Path\n" + source + "\nfrom core.app import build\nbuild()\n",
    )


def app(body, before=""):
    return file("lib/core/app.py", f"{before}\ndef build():\n{textwrap.indent(body, '    ')}\n")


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


SITE = "venv/lib/python3.11/site-packages"
IN_VENV = [file("venv/pyvenv.cfg"), runner(""), started_as("$HOME/venv/bin/python", "$HOME/run.py")]

CONTROLS = [
    *table(
        "live_code",
        [claim("code", module="core.app", path="~/lib/core/app.py", **ONE_UNIT), *OTHER_TREE],
        healthy("through the process's HOME"),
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
            runner(
                "sys.path.append('$HOME/lib')\nif os.environ.get('X'):\n    sys.path.insert(0, 'other/lib')"
            ),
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
            runner("def boot():\n    sys.path.insert(0, 'other/lib')\nboot()"),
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
    ),
    *table(
        "no_lookalikes",
        [claim("code", module="core.app", path="~/lib/core/app.py", search=["~"])],
        healthy(
            "a link, and near names",
            link("alias/core", "lib/core"),
            file("x/hardcore/app.py"),
            file("x/core/app.pyi"),
        ),
        healthy("an excluded archive", *OTHER_TREE, claim("code", exclude=["oth*"])),
        healthy("a symlink loop, which is named", link("loop", "loop"), link("lib/up", ""), says="loop"),
        NO_SSH,
        violated("lookalike_found", "a second tree", *OTHER_TREE, says="other/lib/core/app.py"),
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
    ),
    *table(
        "code_uses",
        [claim("uses", name="flag", **ONE_UNIT)],
        healthy("a subscript", app("if reply['flag']: stop()"), says="app.py:3"),
        healthy("get()", app("return reply.get('flag', False)")),
        healthy(
            "an attribute, in a module imported by a function",
            app("from . import cap\ncap.check()"),
            file("lib/core/cap.py", "def check():\n    return reply.flag"),
        ),
        healthy("a string in an f-string", claim("uses", name=None, string="/v1/route"), app(ROUTE)),
        healthy(
            "a string through a constant",
            claim("uses", name=None, string="/v1/route"),
            app("get(URL)", "URL = '/v1/route'"),
        ),
        NO_SSH,
        violated("not_used", "a comment and a docstring", app("'''reads flag'''\n# reply['flag']\n'flag'")),
        violated(
            "not_used",
            "writes",
            app("reply['flag'] = 1\nreply.flag = 1\nflag = f()\nreturn {'flag': flag}, g(flag=flag)"),
        ),
        healthy("a key in a constant", app("return reply.get(KEY)", "KEY = 'flag'")),
        healthy(
            "a method that a framework calls",
            app("serve(A)", "class A(Base):\n    def run(self): stop(reply.flag)"),
        ),
        violated(
            "not_used",
            "a class that nothing uses",
            app("pass", "class A(Base):\n    def run(self): stop(reply.flag)"),
        ),
        violated(
            "not_used",
            "a method that nothing calls",
            app("A()", "class A:\n    def run(self): stop(reply.flag)"),
        ),
        violated("not_used", "only exported", app("pass", "__all__ = ['cap']\ndef cap(): return reply.flag")),
        violated(
            "not_used",
            "read and dropped",
            app("seen = reply.get('flag')\nreturn {'flag': bool(reply['flag'])}"),
        ),
        violated("not_used", "a longer name", app("return reply['flags'], reply.flag_x")),
        violated("not_used", "a log message", app("log.info('flag')")),
        violated(
            "not_used",
            "a backup, and a displaced tree",
            *OTHER_TREE,
            file("lib/core/app_old.py", "print(reply.flag)"),
        ),
        violated(
            "not_used", "a function that nothing calls", app("pass", "def unused():\n    return reply.flag")
        ),
        violated(
            "not_used",
            "a branch that never runs",
            app("pass", "if __name__ == '__main__':\n    print(reply.flag)"),
        ),
        violated(
            "not_used",
            "a constant that nothing reads",
            claim("uses", name=None, string="/v1/route"),
            app("pass", "URL = '/v1/route'"),
        ),
        unknown(
            "code_unsure",
            "a live file that does not parse",
            app("from . import bad"),
            file("lib/core/bad.py", "def ("),
            says="bad.py",
        ),
        unknown(
            "code_unsure",
            "a live file that is binary",
            app("from . import bad"),
            file("lib/core/bad.py", b"\0\1"),
            says="bad.py",
        ),
        unknown(
            "code_unsure",
            "a reader that is imported conditionally",
            app("pass", "if on:\n    from . import cap"),
            file("lib/core/cap.py", "print(reply.flag)"),
        ),
        unknown("code_unsure", "a reader added after the start", app("print(reply.flag)"), EDITED_SINCE),
    ),
]
