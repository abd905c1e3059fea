"""The request that puts a question to a service, from its OpenAPI document."""

import re
from typing import Any

from fleetvet.common.scrub import Scrubber
from fleetvet.discover.drafts import Seen
from fleetvet.wire.http.exchange import dig

QUESTION = "{question}"  # stands for the text that is asked
UNKNOWN = {"method": "POST", "path": "/YOUR/PATH", "body": {"YOUR_FIELD": QUESTION}}
_FOR_TEXT = re.compile(r"(user_?)?(question|prompt|query|message|input|text|content|task|request|q)", re.I)
_NAME = re.compile(r"[A-Za-z_][\w-]{0,40}", re.ASCII)
_PATH = re.compile(r"/[\w./-]{0,100}", re.ASCII)
_BLANKS = {"string": "fleetvet", "integer": 1, "number": 1, "boolean": False, "array": [], "object": {}}
_MAX_DEPTH = 6  # of a body, since a schema may hold itself
_MAX_FIELDS = 20  # of one object


def describe(seen: Seen, document: Any, adk_apps: list[str], scrub: Scrubber) -> None:
    """Gives a service its request, and its title unless that is only FastAPI's default."""
    seen.request, title = question_request(document), dig(document, "info", "title")
    if isinstance(title, str) and title != "FastAPI" and scrub(title, 100) == title and not seen.runs_as:
        seen.label = title
    if adk_apps and dig(seen.request, "body", "appName"):
        # ADK's server runs an app only in a session that exists, and refuses to make one twice.
        seen.request["body"]["appName"] = adk_apps[0]
        path = f"/apps/{adk_apps[0]}/users/fleetvet/sessions/fleetvet"
        seen.preparation = {"id": "session", "method": "POST", "path": path, "status": [200, 400, 409]}


def question_request(document: Any) -> dict[str, Any]:
    """The first POST whose JSON body has a field for a question, with the other fields that it requires."""
    paths = dig(document, "paths")
    for path, operations in paths.items() if isinstance(paths, dict) else ():
        schema = dig(operations, "post", "requestBody", "content", "application/json", "schema")
        if _PATH.fullmatch(path) and (body := _Bodies(document).with_question(schema, "", _MAX_DEPTH)):
            return {"method": "POST", "path": path, "body": body}
    return {}


class _Bodies:
    def __init__(self, document: Any) -> None:
        self._document, self._entered = document, set[int]()

    def with_question(self, schema: Any, name: str, depth: int) -> Any:
        """A value of this schema that holds the question, or None if it has no place for one."""
        schema = self._resolved(schema)
        if schema.get("type") == "string":
            return QUESTION if _FOR_TEXT.fullmatch(name) else None
        if not depth or id(schema) in self._entered:
            return None
        self._entered.add(id(schema))
        if "items" in schema:
            item = self.with_question(schema["items"], name, depth - 1)
            return [item] if item else None
        properties, required = schema.get("properties"), schema.get("required")
        if not isinstance(properties, dict):
            return None
        names = [name for name in properties if _NAME.fullmatch(name)][:_MAX_FIELDS]
        needed = [
            name for name in names if name == "role" or (isinstance(required, list) and name in required)
        ]
        for field in (*needed, *names):
            if value := self.with_question(properties[field], field, depth - 1):
                return {name: self._blank(properties[name], name) for name in needed} | {field: value}
        return None

    def _blank(self, schema: Any, name: str) -> Any:
        return "user" if name == "role" else _BLANKS.get(str(self._resolved(schema).get("type")))

    def _resolved(self, schema: Any) -> dict[str, Any]:
        """Follows references within the document. Of alternatives, it takes the first."""
        for _ in range(_MAX_DEPTH):
            choices = dig(schema, "anyOf") or dig(schema, "oneOf") or dig(schema, "allOf")
            if isinstance(reference := dig(schema, "$ref"), str):
                schema = dig(self._document, *reference.split("/")[1:])
            elif isinstance(choices, list) and choices:
                schema = choices[0]
        return schema if isinstance(schema, dict) else {}
