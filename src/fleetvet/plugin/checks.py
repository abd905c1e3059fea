"""Finding a team's own checks. Only the command line names them: a registry never names code to run."""

import importlib.util
import os
import sys
from pathlib import Path

import pytest

from fleetvet._released import paths
from fleetvet.common.errors import InputError
from fleetvet.engine import catalog


def add_to_run(config: pytest.Config) -> list[Path]:
    """The files and folders that --checks and the arguments name. The run then collects them and the built-in cases."""
    given = config.args_source is pytest.Config.ArgsSource.ARGS
    named = [
        *(map(paths.current, config.args) if given else ()),
        *map(os.path.expanduser, config.option.checks),
    ]
    own, has_built_in = [], False
    for argument in named:
        path = Path(os.path.abspath(config.invocation_params.dir / argument.partition("::")[0]))
        if not path.exists():
            raise InputError(f"there is no file or folder of checks at {argument}")
        if path.resolve().is_relative_to(catalog.FOLDER) or path.resolve() == catalog.FOLDER.parent:
            has_built_in = True
        elif path not in own:
            own.append(path)
    is_whole_checkout = not given and config.rootpath.resolve() == catalog.FOLDER.parent
    config.args[:] = [*([] if given else config.args), *named]
    if not has_built_in and not is_whole_checkout:
        config.args.insert(0, str(catalog.FOLDER))
    for path in own:
        _prepare(config, path)
    return own


def _prepare(config: pytest.Config, path: Path) -> None:
    """Checks may import the modules beside them, and use their own conftest.py, though no other is read."""
    folder = path if path.is_dir() else path.parent
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
        config.add_cleanup(lambda: sys.path.remove(str(folder)))
    conftest = folder / "conftest.py"
    if (
        config.option.noconftest
        and conftest.is_file()
        and not config.pluginmanager.has_plugin(f"{conftest}:")
    ):
        spec = importlib.util.spec_from_file_location("conftest", conftest)
        assert spec
        assert spec.loader
        module = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except (Exception, SystemExit) as error:
            raise InputError(f"{conftest} raised {type(error).__name__}: {error}") from None
        config.pluginmanager.register(module, f"{conftest}:")
