"""Cards that others published. They are not the project's to ship: FLEETVET_CARDS names a folder of them."""

import json
import os
from pathlib import Path

import pytest

from fleetvet.wire.a2a import card

CARDS = sorted(Path(os.environ["FLEETVET_CARDS"]).glob("*.json")) if os.environ.get("FLEETVET_CARDS") else []
REFUSED = {
    "gloria-claims-1.0": ('it claims protocol "1.0", but has no `supportedInterfaces`',),
    "vap-e-hybrid": ("supportedInterfaces[0] has no `protocolVersion`, such as 1.0",),
    "apicurio-full": (
        "`securitySchemes[...].type`: invalid enum value 'httpAuth'",
        'supportedInterfaces[0] names the binding "jsonrpc", which breaks a2a-sdk 1.x: write "JSONRPC"',
        'supportedInterfaces[1] names the binding "http+json", which breaks a2a-sdk 1.x: write "HTTP+JSON"',
    ),
}


@pytest.mark.parametrize("path", CARDS, ids=[path.stem for path in CARDS])
def test_each_is_read_or_refused_with_the_true_cause(path):
    read = card.read(json.loads(path.read_text()))
    assert read.problems == REFUSED.get(path.stem, ())
    assert read.interfaces or read.problems
