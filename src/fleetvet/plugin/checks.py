"""Finding a team's own checks. Only the command line names them: a registry never names code to run."""

import importlib.util
import os
import sys
from pathlib import Path

import pytest

from fleetvet.common.errors import InputError
from fleetvet.engine import catalog
from fleetvet.plugin.masking import as_log, printing_as_log


def own_paths(config: pytest.Config) -> list[Path]:
    """The files and folders of a team's that --checks and the arguments name."""
    named = dict.fromkeys(_path_of(config, argument) for argument in _arguments(config))
    return [path for path in named if not _is_built_in(path)]


def _arguments(config: pytest.Config) -> list[str]:
    given = config.args if config.args_source is pytest.Config.ArgsSource.ARGS else ()
    named = [*given, *map(os.path.expanduser, config.option.checks)]
    # pytest 8 would collect a file twice if it is named twice.
    return list({(_path_of(config, each), each.partition("::")[2]): each for each in named}.values())


def _path_of(config: pytest.Config, argument: str) -> Path:
    return Path(os.path.abspath(config.invocation_params.dir / argument.partition("::")[0]))


def _is_built_in(path: Path) -> bool:
    return path.resolve().is_relative_to(catalog.FOLDER) or path.resolve() == catalog.FOLDER.parent


def add_to_run(config: pytest.Config) -> list[Path]:
    """Has the run collect a team's checks and the built-in cases. Gives the team's paths."""
    given = config.args_source is pytest.Config.ArgsSource.ARGS
    named, own = _arguments(config), own_paths(config)
    for argument in named:
        if not _path_of(config, argument).exists():
            raise InputError(f"there is no file or folder of checks at {argument}")
    has_built_in = any(_is_built_in(_path_of(config, argument)) for argument in named)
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
            with printing_as_log():
                spec.loader.exec_module(module)
                config.pluginmanager.register(module, f"{conftest}:")  # which calls its `pytest_configure`
        except (Exception, SystemExit) as error:
            raise InputError(f"{conftest} raised {type(error).__name__}: {as_log(str(error))}") from None
