"""The one rule for what is shown of an address, a variable or a log line: what it keeps, and what it does not."""

import random
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetvet.common import plain
from fleetvet.common.scrub import Scrubber
from fleetvet.host.collector import secrets


@pytest.mark.parametrize(
    "line",
    [
        "ModuleNotFoundError: No module named 'httpx_sse'",
        '  File "/home/me/shop/.venv/lib/python3.11/site-packages/uvicorn/main.py", line 412, in main',
        "OSError: [Errno 98] error while attempting to bind on address ('127.0.0.1', 8000)",
        "2026-01-31 01:24:43,123 ERROR [app.tools] httpx.HTTPStatusError: '404 Not Found'",
        "HTTPSConnectionPool(host='api.example.org', port=443): Max retries exceeded with url: /v1/chat",
        'INFO:     127.0.0.1:53422 - "POST /a2a HTTP/1.1" 500 Internal Server Error',
        '{"level":"error","msg":"no answer from http://[::1]:9001/mcp after 3.5s","status":502}',
        "KeyError: 'OPENAI_API_KEY'",
        "sqlite3.OperationalError: unable to open /var/lib/shop/tasks.db",
        "Error: connect ECONNREFUSED db:5432",
    ],
)
def test_an_ordinary_error_is_shown_whole(line):
    assert plain.line(line) == line


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("MODEL", "gpt-4o-mini", "gpt-4o-mini"),
        ("MODEL", "Zm9vYmFyMTIzNDU2Nw", "[redacted]"),
        ("PASSWORD_APP", "swordfish", "[redacted]"),
        ("ANY", "swordfish", "[redacted]"),
        ("ANY", "4711", "[redacted]"),
        ("ANY", "true", "true"),
        ("ANY", "/srv/shop/data", "/srv/shop/data"),
        ("ANY", "http://b:81/a2a/billing", "http://b:81/a2a/billing"),
        ("ANY", "http://b:81/a2a/billings", "http://b:81/a2a/[redacted]"),
        ("ANY", "postgres://me:12/a@db/shop", "postgres://[redacted]"),
        ("ANY", "https://h/p/a@swordfish", "https://h/[redacted]/[redacted]"),
    ],
)
def test_a_value(name, value, shown):
    assert plain.value(name, value, {"billing"}) == shown


@pytest.mark.parametrize(
    ("alphabet", "length"),
    [(string.hexdigits[:16], 12), (string.ascii_letters + string.digits, 12), (string.ascii_lowercase, 16)],
)
def test_a_random_key_is_no_word(alphabet, length):
    chance = random.Random(length)
    keys = ("".join(chance.choices(alphabet, k=length)) for _ in range(1000))
    assert [key for key in keys if key in plain.line(f"refused {key} today")] == []


@pytest.mark.parametrize("known", ["https", "https://hooks.example/mine", "example", "example/services"])
def test_a_known_secret_within_an_address_does_not_uncover_the_rest(known):
    line = "404 from https://hooks.example/services/swordfish"
    assert "swordfish" not in Scrubber([known])(line)
    assert "swordfish" not in Scrubber([])(secrets.mask(line, [known]))


@given(st.text(string.ascii_letters + string.digits + string.punctuation, min_size=6, max_size=30))
def test_a_units_own_value_is_masked_wherever_it_stands(value):
    known = secrets.of({"ANY": f"x{value}x"}, [])
    assert f"x{value}x" not in secrets.mask(f"refused x{value}x today", known)


@given(st.lists(st.sampled_from([*"/?#&=:@.,;'\"[]\\ ", "http://", "a", "81", "Xq7zK9"])).map("".join))
def test_a_key_is_shown_nowhere_but_in_place_of_a_host(text):
    assert "Xq7zK9" not in plain.line(f"http://b:81/{text}".replace("://", "://b:81/"))
