"""The keys that may sign a card."""

import functools
import json
import warnings
from pathlib import Path
from typing import Any


@functools.cache
def load(path: str) -> list[Any]:
    """The keys of a JWKS file. Raises OSError or ValueError, with no key material in the message."""
    from joserfc import jwk  # few registries have keys
    from joserfc.errors import JoseError

    try:
        with warnings.catch_warnings(action="ignore"):
            keys = [jwk.import_key(key) for key in json.loads(Path(path).read_bytes())["keys"]]
    except (JoseError, ValueError, KeyError, TypeError, AttributeError):
        keys = []
    if not keys:
        raise ValueError(f'{path} is not a JWKS of valid keys, such as {{"keys": [{{"kty": "EC", ...}}]}}')
    return keys
