"""The canonical forms of a card, over which it is signed: the specification's, and those of the SDKs."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from fleetvet.wire.http.exchange import dig, objects

Fields = dict[str, Any]  # each field's own fields, or None for a value that is taken whole. `*` is any key
SPECIFICATION, SDKS = "the specification's form", "the SDKs' form"


def _fields(*plain: str, **nested: Fields) -> Fields:
    return dict.fromkeys(plain) | nested


_REQUIREMENT = _fields(schemes={"*": _fields("list")})
_FLOWS = _fields(
    authorizationCode=_fields("authorizationUrl", "tokenUrl", "refreshUrl", "scopes", "pkceRequired"),
    clientCredentials=_fields("tokenUrl", "refreshUrl", "scopes"),
    implicit=_fields("authorizationUrl", "refreshUrl", "scopes"),
    password=_fields("tokenUrl", "refreshUrl", "scopes"),
    deviceCode=_fields("deviceAuthorizationUrl", "tokenUrl", "refreshUrl", "scopes"),
)
_SCHEME = _fields(
    apiKeySecurityScheme=_fields("description", "location", "name"),
    httpAuthSecurityScheme=_fields("description", "scheme", "bearerFormat"),
    oauth2SecurityScheme=_fields("description", "oauth2MetadataUrl", flows=_FLOWS),
    openIdConnectSecurityScheme=_fields("description", "openIdConnectUrl"),
    mtlsSecurityScheme=_fields("description"),
)
_OLD_KINDS = dict(zip(("apiKey", "http", "oauth2", "openIdConnect", "mutualTLS"), _SCHEME, strict=True))
# The card of A2A 1.0. A verifier parses a card into these fields, so no other can be part of what is signed.
CARD = _fields(
    *(
        "name",
        "description",
        "version",
        "documentationUrl",
        "iconUrl",
        "defaultInputModes",
        "defaultOutputModes",
    ),
    supportedInterfaces=_fields("url", "protocolBinding", "tenant", "protocolVersion"),
    provider=_fields("url", "organization"),
    capabilities=_fields(
        *("streaming", "pushNotifications", "extendedAgentCard"),
        extensions=_fields("uri", "description", "required", "params"),
    ),
    securitySchemes={"*": _SCHEME},
    securityRequirements=_REQUIREMENT,
    skills=_fields(
        *("id", "name", "description", "tags", "examples", "inputModes", "outputModes"),
        securityRequirements=_REQUIREMENT,
    ),
)
# The specification signs these even when they are empty, since they are required, optional or free in form.
_ALWAYS_SIGNED = re.compile(
    r"name|description|version|documentationUrl|iconUrl|default\w+Modes|skills|skills\.(id|name|description|tags)"
    r"|provider\.\w+|capabilities\.(streaming|pushNotifications|extendedAgentCard|extensions\.params)"
    r"|.*\.(authorizationCode|clientCredentials|deviceCode)\.scopes"
)


class Form(NamedTuple):
    name: str
    payload: bytes
    uncovered: tuple[str, ...] = ()  # the fields that it leaves out


def of_card(card: dict[str, Any]) -> Iterator[Form]:
    """The forms that a verifier of the card's version would try. Raises ValueError for what JSON cannot hold."""
    import rfc8785

    if "supportedInterfaces" not in card:  # 0.3 defines no canonical form
        yield from of_careless_signers(card)
        yield Form("the form of a2a-sdk 0.3", _of_python_03(card))
        return
    uncovered: list[str] = []
    parsed = _parsed(card, CARD, "", uncovered)
    for name, content in ((SDKS, _without_empties(parsed)), (SPECIFICATION, parsed)):
        yield Form(name, rfc8785.dumps(content), tuple(dict.fromkeys(uncovered)))


def of_careless_signers(card: dict[str, Any]) -> Iterator[Form]:
    import rfc8785

    yield Form("the card as served", rfc8785.dumps(card))
    yield Form("the card without its empty values", rfc8785.dumps(_without_empties(card)))


def changed_by_old_fields(card: dict[str, Any]) -> str:
    """The field of a 1.0 card that the Python SDK reads otherwise, since it also heeds the card's fields of 0.3."""
    read = _with_old_security(card)
    if card.get("supportsAuthenticatedExtendedCard") and isinstance(card.get("capabilities"), dict):
        read["capabilities"] = {"extendedAgentCard": True} | card["capabilities"]
    read["skills"] = [_with_old_security(skill) for skill in objects(card.get("skills"))]
    if isinstance(schemes := card.get("securitySchemes"), dict):
        read["securitySchemes"] = {name: _as_old_scheme(scheme) for name, scheme in schemes.items()}
    before, after = (_without_empties(_parsed(version, CARD, "", [])) for version in (card, read))
    return next((key for key in CARD if before.get(key) != after.get(key)), "")


def _with_old_security(holder: dict[str, Any]) -> dict[str, Any]:
    """Of a card or a skill. `security` counts only where `securityRequirements` is missing."""
    old = objects(holder.get("security"))
    moved = [{"schemes": {name: {"list": scopes} for name, scopes in entry.items()}} for entry in old]
    return {"securityRequirements": moved} | holder


def _as_old_scheme(scheme: Any) -> Any:
    kind = _OLD_KINDS.get(str(dig(scheme, "type")))
    return {kind: {"location": scheme.get("in")} | scheme} if kind else scheme


def _parsed(value: Any, fields: Fields | None, path: str, uncovered: list[str]) -> Any:
    """`value` without its unknown fields, whose paths are added to `uncovered`, and without its default values."""
    if not fields:
        return value
    if isinstance(value, list):
        return [_parsed(item, fields, path, uncovered) for item in value]
    if not isinstance(value, dict):  # parsers take it for an empty message
        return {}
    if "*" in fields:
        return {key: _parsed(item, fields["*"], f"{path}{key}.", uncovered) for key, item in value.items()}
    kept = {}
    for given, item in value.items():
        key = re.sub(r"_([a-z])", lambda found: found[1].upper(), given)  # parsers take snake case too
        if key not in fields:
            uncovered.append(path + given)
            continue
        is_message = isinstance(item, dict) and "*" not in (fields[key] or "*")
        is_default = item is False or item in ("", [], {})
        if item is not None and (is_message or not is_default or _ALWAYS_SIGNED.fullmatch(path + key)):
            kept[key] = _parsed(item, fields[key], f"{path}{key}.", uncovered)
    return kept


def _without_empties(value: Any) -> Any:
    """The SDKs drop every empty text, list and object, whether it is required or not."""
    if isinstance(value, list):
        return [item for item in map(_without_empties, value) if item not in ("", [], {}, None)]
    if isinstance(value, dict):
        cleaned = {key: _without_empties(item) for key, item in value.items()}
        return {key: item for key, item in cleaned.items() if item not in ("", [], {}, None)}
    return value


def _of_python_03(card: dict[str, Any]) -> bytes:
    """That SDK leaves its models' defaults out, and escapes what is not ASCII."""
    defaults = (("protocolVersion", "0.3.0"), ("preferredTransport", "JSONRPC"))
    fields = {key: value for key, value in card.items() if (key, value) not in defaults}
    if isinstance(schemes := card.get("securitySchemes"), dict):
        fields["securitySchemes"] = {
            name: scheme | {"type": None} if isinstance(scheme, dict) else scheme
            for name, scheme in schemes.items()
        }
    return json.dumps(_without_empties(fields), sort_keys=True, separators=(",", ":")).encode()
