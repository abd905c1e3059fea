"""pytest's JUnit writer, made to hand its file over instead of writing it."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import pytest
from _pytest.junitxml import LogXML, xml_key


class WorkOrder(str):
    """A failure's text. Its first line is the `message` of the JUnit element."""

    @property
    def reprcrash(self) -> SimpleNamespace:
        return SimpleNamespace(message=self.partition("\n")[0])


class Junit(LogXML):
    def __init__(self, configured: LogXML) -> None:
        vars(self).update(vars(configured))
        self.path = Path(self.logfile)

    @classmethod
    def take_over(cls, config: pytest.Config) -> "Junit | None":
        if not (configured := config.stash.get(xml_key, None)):
            return None
        config.pluginmanager.unregister(configured)
        config.stash[xml_key] = junit = cls(configured)
        config.pluginmanager.register(junit)
        return junit

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if name := getattr(report, "junit_class", None):
            self.node_reporter(report).add_attribute(
                "classname", f"{self.prefix}.{name}" if self.prefix else name
            )
        super().pytest_runtest_logreport(report)

    def pytest_sessionfinish(self) -> None:
        """The record writes all the outputs together."""

    def pytest_terminal_summary(self) -> None:  # type: ignore[override]
        """The record names them."""

    def render(self, scrub: Callable[[str], str]) -> bytes:
        self.global_properties[:] = [(scrub(name), scrub(value)) for name, value in self.global_properties]
        # A case that was interrupted between its phases has no name and no outcome, and would read as a pass.
        self.node_reporters_ordered[:] = [
            each for each in self.node_reporters_ordered if "name" in getattr(each, "attrs", {"name"})
        ]
        if hasattr(os, "memfd_create"):  # a full or read-only temporary folder must not cost the record
            with open(os.memfd_create("junit"), "rb") as memory:
                self.logfile = f"/proc/self/fd/{memory.fileno()}"
                super().pytest_sessionfinish()
                return memory.read()
        with tempfile.NamedTemporaryFile() as file:
            self.logfile = file.name
            super().pytest_sessionfinish()
            return file.read()
