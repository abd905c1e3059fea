"""Trying the proposed claims on code before they are written down."""

from msgspec.structs import replace

from fleetvet.discover import scaffold
from fleetvet.discover.drafts import Survey
from fleetvet.engine.catalog import catalog
from fleetvet.engine.judging import judge
from fleetvet.registry import parse
from fleetvet.routes.connections import Connections, FleetSession
from fleetvet.targets import Fleet

_CHECKS = {"code": "live_code", "fallbacks": "failure_reported"}


async def set_aside_unsure_claims(found: Survey, network: Connections) -> None:
    """A claim that its own check could only call `code_unsure` becomes a comment, since it shows no fault.

    The claims on `code` decide which packages are read, so the rest are tried again once one is set aside.
    """
    while any(claim.section in _CHECKS and claim.fields and not claim.doubt for claim in found.claims):
        registry = parse(scaffold.registry(found).encode(), "the findings", {})
        assert registry.host
        code = tuple(replace(each, search=()) for each in registry.host.code)
        registry = replace(registry, host=replace(registry.host, code=code, databases=(), timers=()))
        unsure = []
        async with Fleet(FleetSession(registry, network)) as fleet:
            for section, name in _CHECKS.items():
                for case in catalog()[name].cases(registry):
                    if (verdict := await judge(case, fleet)).reason == "code_unsure":
                        unsure.append((scaffold.claims_by_id(found, section)[case.target.id], verdict.seen))
        for claim, why in unsure:
            claim.doubt = why
        if not any(claim.fields.get("module") for claim, _ in unsure):
            return
