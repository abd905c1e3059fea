"""Which file an import finds, with the real interpreter as the oracle."""

import random
import shutil
import subprocess
import venv

import pytest

from fleetvet.host.collector import procfs
from fleetvet.host.collector.python.imports import LiveCode

# The everyday ways to put the folder NAME, which lies beside the script and in HOME, on the path.
EDITS = [
    "sys.path.insert(0, os.path.expanduser('~/NAME'))",
    "sys.path.insert(0, os.environ.get('UNSET') or os.path.expanduser('~/NAME'))",
    "sys.path.insert(0, os.getenv('UNSET', default=os.path.join(os.environ['HOME'], 'NAME')))",
    "sys.path.append(os.path.join(os.path.dirname(os.path.abspath(__file__)), os.pardir, 'home', 'NAME'))",
    "sys.path.insert(1, str(Path(__file__).resolve().parents[0] / 'NAME'))",
    "sys.path.insert(0, Path(__file__).with_name('x').parent.joinpath('NAME').as_posix())",
    "sys.path.insert(0, Path.home() / 'NAME')",  # which is no string, and so is ignored
    "sys.path[0:0] = [os.path.expandvars('$HOME/NAME')]",
    "sys.path = ['%s/NAME' % os.environ['HOME']] + sys.path",
    "sys.path = [f'{Path.home()}/NAME', *sys.path]",
    "sys.path += ['{}/NAME'.format(os.path.split(__file__)[0])]",
    "sys.path.extend([os.getcwd() + os.sep + 'NAME'])",
    "site.addsitedir(os.path.expanduser('~/NAME'))",
    "for name in ('gone', 'NAME'):\n    sys.path.insert(0, os.path.join(os.environ['HOME'], name))",
    "folder = Path.home() / 'NAME'\nif folder.is_dir() and str(folder) not in sys.path:"
    "\n    sys.path.insert(0, str(folder))",
    "if os.path.exists('/gone'):\n    sys.path.insert(0, os.path.expanduser('~/NAME'))",
    "folder = os.environ['UNSET'] if 'UNSET' in os.environ else os.path.abspath('NAME')\nsys.path.insert(0, folder)",
    "def set_upNUMBER():\n    here = os.path.dirname(__file__)\n    sys.path.insert(0, here + '/NAME')\nset_upNUMBER()",
]
PLACES = ["regular", "namespace", "old.zip", "nested.zip/lib", "module", "empty"]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("imports") / "home"
    for path in (
        "regular/core/__init__.py",
        "regular/core/app.py",
        "namespace/core/app.py",
        "module/core.py",
        "empty/x",
        "last/core/app.py",
    ):
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).touch()
    shutil.make_archive(home / "old", "zip", home / "regular")
    shutil.copytree(home / "regular", home / "staged/lib")
    shutil.make_archive(home / "nested", "zip", home / "staged")
    venv.create(home / "venv", symlinks=True)
    return home


@pytest.mark.parametrize("seed", range(4 * len(EDITS)))
def test_the_module_is_the_one_that_the_interpreter_imports(home, seed):
    chance = random.Random(seed)
    edits = [EDITS[seed % len(EDITS)], *chance.sample(EDITS, chance.randrange(3))]
    lines = [
        edit.replace("NAME", chance.choice(PLACES)).replace("NUMBER", str(n)) for n, edit in enumerate(edits)
    ]
    ending = (
        "try:\n    import core.app\n    print(core.app.__file__)\nexcept ImportError:\n    print()\ninput()"
    )
    (script := home / f"run{seed}.py").write_text(
        "\n".join(["import os, site, sys", "from pathlib import Path", *lines, ending])
    )
    environment = {
        "HOME": str(home),
        "PYTHONPATH": ":".join([*chance.sample(PLACES, chance.randrange(2)), "last"]),
    }
    command = [
        home / "venv/bin/python",
        "-B",
        *chance.choice([[script], ["-m", script.stem], ["-P", script]]),
    ]
    with subprocess.Popen(
        command, cwd=home, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        imported = process.stdout.readline().strip()
        source = LiveCode(procfs.process(process.pid), set()).modules.get("core.app")
        process.communicate("\n")
    assert ((source.name, source.doubt) if source else ("", "")) == (
        imported and str((home / imported).resolve()),
        "",
    )
