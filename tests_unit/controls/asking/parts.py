"""Rows on asks that send data and files."""

import base64

from fleetvet.testing import healthy, says, violated
from fleetvet.testing.replies import task
from tests_unit.controls.calls import asks
from tests_unit.controls.turns import messages


def raw(content, media="text/plain"):
    return says(lambda p, t: task(artifact=[{"raw": base64.b64encode(content).decode(), "mediaType": media}]))


def note(world):
    (world.folder / "note.txt").write_text("hello")


WITH_PARTS = asks(parts=[{"data": {"n": 1}}, {"file": "note.txt"}])
CONTENT = (
    healthy(
        "parts",
        note,
        WITH_PARTS,
        then=lambda w: (
            messages(w)[0]["parts"][1:]
            == [{"data": {"n": 1}}, {"raw": "aGVsbG8=", "filename": "note.txt", "mediaType": "text/plain"}]
        ),
    ),
    healthy("an answer in a raw part", raw(b"3 in stock")),
    healthy(
        "a raw part in its charset", raw("3 in stock à".encode("latin-1"), "Text/Plain; charset=ISO-8859-1")
    ),
    healthy("U+FFFD that was sent", asks("Repeat \ufffd"), says("\ufffd")),
    violated("no_answer", "a raw part that is no text", raw(b"3 in stock", "image/png")),
    violated("malformed_reply", "a split character", says("3 in stock, caf\ufffd\ufffd"), says="U+FFFD"),
)
