"""The least that a hand-written probe can do: read each card, send one message, and look for the token.

python benchmarks/bare.py PORT...
"""

import asyncio
import sys
import uuid

import httpx


async def probe(client, port):
    card = (await client.get(f"http://127.0.0.1:{port}/.well-known/agent-card.json")).json()
    message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"text": "Repeat: FV1"}]}
    call = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
    reply = await client.post(card["supportedInterfaces"][0]["url"], json=call)
    assert "FV1" in str(reply.json()["result"]["task"]["artifacts"])


async def main(ports):
    async with httpx.AsyncClient(headers={"A2A-Version": "1.0"}, timeout=30, trust_env=False) as client:
        await asyncio.gather(*(probe(client, port) for port in ports))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
