"""The JUnit file: what pytest writes, with each case under its lasting class name."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

import pytest

from fleetvet.common.scrub import Scrubber
from fleetvet.engine.result import Result
from fleetvet.plugin.internals import JunitWriter
from fleetvet.plugin.sharding import case_name
from fleetvet.report import outputs
from fleetvet.report.masking import mask_junit


class Junit:
    def __init__(self, config: pytest.Config) -> None:
        self.path = Path(os.path.abspath(outputs.expand(config.option.xmlpath)))
        self._writer, self._prefix = JunitWriter(config), config.option.junitprefix
        self._classes: dict[str, str] = {}  # by the name of the case

    def note_class(self, report: pytest.TestReport) -> None:
        if name := getattr(report, "junit_class", None):
            self._classes[case_name(report.nodeid)] = f"{self._prefix}.{name}" if self._prefix else name

    def add(self, report: pytest.TestReport) -> None:
        """A case that pytest did not reach."""
        self.note_class(report)
        self._writer.add(report)

    def render(self, scrub: Scrubber, revised: Mapping[str, Result]) -> bytes:
        """`revised` are the results that changed after pytest was given them, by case."""
        [suite] = root = self._of_pytest()
        # A case that was interrupted between its phases has no name and no outcome, and would read as a pass.
        suite[:] = [each for each in suite if each.tag != "testcase" or each.get("name") is not None]
        for case in suite.iterfind("testcase"):
            if name := self._classes.get(case.attrib["name"]):
                case.set("classname", name)
            ending = next((each for each in case if each.tag in ("failure", "error")), None)
            if ending is not None and (result := revised.get(case.attrib["name"])):
                earlier = (ending.text or "").partition("\n")[0]
                ending.set("message", ending.get("message", "").replace(earlier, result.headline))
                ending.text = result.text()
        for each in suite.iterfind("properties/property"):
            each.attrib = {key: scrub(value) for key, value in each.items()}
        mask_junit(root, scrub.mask)
        xml: bytes = ElementTree.tostring(root, "utf-8")
        return b'<?xml version="1.0" encoding="utf-8"?>' + xml

    def _of_pytest(self) -> ElementTree.Element:
        if hasattr(os, "memfd_create"):  # a full or read-only temporary folder must not cost the record
            with open(os.memfd_create("junit"), "rb") as memory:
                self._writer.write(f"/proc/self/fd/{memory.fileno()}")
                return ElementTree.parse(memory).getroot()
        with tempfile.NamedTemporaryFile() as file:
            self._writer.write(file.name)
            return ElementTree.parse(file).getroot()
