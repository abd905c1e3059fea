"""The pool of forwarders, with processes that only say what kubectl says."""

import asyncio
import subprocess
import uuid

import pytest

from fleetvet import NotObserved
from fleetvet.host.forwards import MAX_OPEN, Forward, Forwarders


async def test_no_more_than_the_cap_are_open_and_all_are_ended():
    pool, mark, counts = Forwarders(), uuid.uuid4().int % 10**6 + 10**6, []

    def running():
        return int(
            subprocess.run(["pgrep", "-cfx", f"sleep {mark}"], capture_output=True, check=False).stdout
        )

    async def use(n):
        script = f"echo 'Forwarding from 127.0.0.1:{n} -> 80'; exec sleep {mark}"
        forwarder = await pool.acquire(Forward(("sh", "-c", script), 1, f"pod {n}"), 60)
        counts.append(running())
        forwarder.release()
        return forwarder.ports[80]

    wanted = list(range(1, MAX_OPEN + 6))
    assert await asyncio.gather(*map(use, wanted)) == wanted
    await pool.close()
    assert 1 < max(counts) <= MAX_OPEN
    async with asyncio.timeout(30):
        while running():
            await asyncio.sleep(0.05)


async def test_one_that_does_not_open_is_could_not_tell():
    pool = Forwarders()
    with pytest.raises(NotObserved, match="cannot forward to pod a: forbidden"):
        await pool.acquire(Forward(("sh", "-c", "echo forbidden >&2"), 1, "pod a"), 60)
    with pytest.raises(NotObserved, match="no forward to pod b opened within"):
        await pool.acquire(Forward(("sleep", "600"), 1, "pod b"), 0.1)
    await pool.close()
