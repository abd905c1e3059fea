"""Plants that the controls on cards share."""

from fleetvet.testing import FakeAgent, card


def stranger(port, server=None):
    return lambda world: world.servers.update({port: server or FakeAgent("Stray", "")})


def advertises(*urls, binding="JSONRPC"):
    return card(
        supportedInterfaces=[
            {"url": url, "protocolBinding": binding, "protocolVersion": "1.0"} for url in urls
        ]
    )


V03_CARD = card(supportedInterfaces=None, url="http://127.0.0.1:9001/", protocolVersion="0.3.0")
