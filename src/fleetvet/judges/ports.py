"""Whether a service has a port at all, which for some only their runtime can say."""

from fleetvet import inapplicable
from fleetvet.targets import Endpoint, Service

NO_PORT = inapplicable("no_port", "If it should listen, give its `port`.")


async def has_none(endpoint: Endpoint) -> bool:
    route = await endpoint.session.route(endpoint.declared)
    if route is None or not isinstance(endpoint, Service):
        return False
    return route.own_port == 0
