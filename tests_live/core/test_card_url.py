from collections.abc import AsyncIterator

from fleetvet import Verdict, agents, holds, invariant, quote, violation
from fleetvet.common.addresses import is_loopback, is_wildcard
from fleetvet.judges import addresses
from fleetvet.targets import Agent

_PROXIED = " If the agent is known by another address, declare it as `public_url`."
WILDCARD = violation(
    "wildcard_host", "Advertise an address that clients can dial, not the one that the server binds."
)
LOOPBACK = violation("loopback_host", "Advertise an address that callers on other machines can dial.")
NEIGHBOUR = violation("neighbour_url", "Correct the card's URL: its clients reach another target.")
WRONG_HOST = violation("wrong_host", "Correct the card's host." + _PROXIED)
WRONG_SCHEME = violation("wrong_scheme", "Correct the card's scheme." + _PROXIED)
WRONG_PORT = violation("wrong_port", "Correct the card's port." + _PROXIED)
WRONG_PATH = violation(
    "wrong_path",
    "Advertise a path under the agent's URL. If only its card is there, give that path as `card_path`.",
)
WRONG_TENANT = violation(
    "wrong_tenant", "Clients send the card's tenant. Correct the card, or the registry's `tenant`."
)


@invariant(
    over=agents,
    reasons=(WILDCARD, LOOPBACK, NEIGHBOUR, WRONG_HOST, WRONG_SCHEME, WRONG_PORT, WRONG_PATH, WRONG_TENANT),
    label="url",
    how="a GET of the card",
    order=120,
)
async def test_card_url(agent: Agent) -> AsyncIterator[Verdict]:
    """The card sends clients back to this agent.

    fleetvet dials the registry's address whatever the card says, but a real client goes where the card points.
    So each URL must be under the agent's `public_url`, or else its `url`, or a name that its runtime gives it.
    """
    card, exchange, known = await agent.parsed_card(), await agent.card(), await addresses.known_as(agent)
    expected = f"URLs at {addresses.usual_url(known)}"
    for interface in card.interfaces:
        advertised, own = addresses.advertised_and_own(agent, interface, known)
        if is_wildcard(advertised.host):
            reason, what = WILDCARD, "a wildcard address"
        elif is_loopback(advertised.host) and not is_loopback(own.host):
            reason, what = LOOPBACK, "loopback to a remote caller"
        elif advertised.host != own.host:
            reason, what = WRONG_HOST, f"another host for {interface.binding}"
        elif advertised.scheme != own.scheme:
            reason, what = WRONG_SCHEME, f"{advertised.scheme} for {own.scheme}"
        elif neighbour := addresses.neighbour_at(agent, advertised, own):
            reason, what = NEIGHBOUR, f"the address of {neighbour}"
        elif advertised.port != own.port:
            reason, what = WRONG_PORT, f"another port for {interface.binding}"
        elif not own.contains(advertised):
            reason, what = WRONG_PATH, "a path outside its own"
        else:
            continue
        yield reason(f"the card advertises {what}: {interface.url}", exchange, expected=expected)

    tenants, tenant = sorted({each.tenant for each in card.interfaces} - {""}), agent.declared.tenant
    if tenant and tenants and tenant not in tenants:
        seen = f"the card's tenant is {', '.join(map(quote, tenants))}"
        yield WRONG_TENANT(seen, exchange, expected=f"the tenant {quote(tenant)}")

    # All findings are merged, and a red one outranks this pass.
    urls = ", ".join(dict.fromkeys(interface.url for interface in card.interfaces))
    yield holds(f"the card advertises {urls}", exchange).noting({"card URLs": urls})
