"""The receiver of push notifications, called as other HTTP clients call it."""

import asyncio
import json

import pytest

from fixtures import require_program
from fleetvet.wire.a2a import webhooks

PATIENT = ("--expect100-timeout", "60", "-H", "Expect: 100-continue")


@pytest.mark.parametrize(
    ("options", "query"),
    [
        (PATIENT, ""),
        ((*PATIENT, "-H", "Transfer-Encoding: chunked"), ""),
        (("--http2",), ""),  # an offer to upgrade, as Java's client makes
        (("--http1.0",), "?taskId=a/b"),
    ],
)
def test_a_call_arrives(options, query):
    async def call():
        async with webhooks.Receiver(webhooks.listen).webhook("127.0.0.1", 0) as webhook:
            url = f"http://127.0.0.1:{webhook.port}/{webhook.secret}{query}"
            arguments = ("-sf", "--noproxy", "*", "-d", json.dumps({"task": 1}), *options, url)
            curl = await asyncio.create_subprocess_exec(require_program("curl"), *arguments)
            assert await curl.wait() == 0
            return webhook.calls.get_nowait().json

    assert asyncio.run(call()) == {"task": 1}
