"""The data and file parts of a message, as each version spells them."""

import base64
import email.message
import mimetypes
from contextlib import suppress
from pathlib import Path
from typing import Any

from fleetvet.common.errors import NotObserved
from fleetvet.registry.turns import Part
from fleetvet.wire.http.exchange import dig


def spell(part: Part, *, is_old: bool, tagged: bool) -> dict[str, Any]:
    if not part.file:
        if tagged:
            return {"kind": "data", "data": part.data}
        return {"data": {"data": part.data} if is_old else part.data}
    if is_old and not tagged:
        raise NotObserved("the SDKs encode a file differently in this binding of 0.3: use `binding: jsonrpc`")
    path = Path(part.file)
    try:
        content = base64.b64encode(path.read_bytes()).decode()
    except OSError as error:
        raise NotObserved(f"cannot read {path}: {error.strerror}") from None
    media = mimetypes.guess_type(path.name)[0] or "application/octet-stream"
    if tagged:
        return {"kind": "file", "file": {"bytes": content, "name": path.name, "mimeType": media}}
    return {"raw": content, "filename": path.name, "mediaType": media}


def _of_old_protobuf(part: dict[str, Any]) -> Any:
    """In the HTTP+JSON and gRPC of 0.3, the Python SDK puts a file's base64 into base64 once more."""
    content = dig(part, "file", "fileWithBytes")
    with suppress(TypeError, ValueError):
        base64.b64decode(inner := base64.b64decode(content).decode(), validate=True).decode()
        return inner
    return content


def text_of_file(part: dict[str, Any]) -> str:
    """What a file part says, if it is of a text type and carries its bytes."""
    content = part.get("raw") or dig(part, "file", "bytes") or _of_old_protobuf(part)
    header = email.message.Message()
    header["content-type"] = media = str(part.get("mediaType") or dig(part, "file", "mimeType") or "")[:200]
    kind = media.partition(";")[0].strip().lower()
    if not isinstance(content, str) or not (kind.startswith("text/") or kind.endswith(("/json", "+json"))):
        return ""
    try:  # protobuf's JSON allows both alphabets, and no padding
        return base64.urlsafe_b64decode(content + "==").decode(header.get_content_charset("utf-8"), "replace")
    except (ValueError, LookupError):
        return ""
