"""The headers of the callers that a check appears as."""

from fleetvet import Agent


async def own(agent: Agent) -> dict[str, str]:
    """The registry's, with a current token if it has `oauth`."""
    authorize = agent.session.authorizer(agent.declared)
    return {**agent.declared.headers, **(await authorize() if authorize else {})}


def anonymous(agent: Agent) -> dict[str, str]:
    """The registry's without its credentials, so that a request is still routed as usual."""
    secret = {name.lower() for name in agent.declared.credential_headers or ()}
    return {name: value for name, value in agent.declared.headers.items() if name.lower() not in secret}


def second(agent: Agent) -> dict[str, str]:
    both = (*anonymous(agent).items(), *agent.declared.second_caller.items())
    return {name.lower(): value for name, value in both if name.lower() != "a2a-version"}
