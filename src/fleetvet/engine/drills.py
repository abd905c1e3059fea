"""Stopping a unit for a drill, and looking for the sign of a fallback."""

import math
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from fleetvet.common.errors import NotObserved
from fleetvet.host import snapshot as host
from fleetvet.registry import Registry
from fleetvet.registry.contracts import Outage
from fleetvet.wire.http import QUICK
from fleetvet.wire.session import Session

__all__ = ["JOURNAL_LAG", "FallbackSign", "restore_after", "stopped"]

JOURNAL_LAG = 2.0  # seconds that a line may take to reach the journal
_MARGIN = 30.0


def restore_after(registry: Registry, outage: Outage) -> float:
    return outage.restore_after or registry.endpoint(outage.agent).timeout + _MARGIN


@dataclass
class Downtime:
    stayed_down: bool = False


@asynccontextmanager
async def stopped(session: Session, outage: Outage) -> AsyncIterator[Downtime]:
    """The unit is down inside the block. If this process dies there, a timer on the host starts it."""
    names = {"unit": str(outage.stop), "guard": f"fleetvet-restore-{secrets.token_hex(4)}"}
    seconds, downtime, ports = float(restore_after(session.registry, outage)), Downtime(), None
    try:
        ports = await host.ask(session.network, list[int], "disturb.stop", seconds=seconds, **names)
        yield downtime
    finally:
        try:
            downtime.stayed_down = await host.ask(
                session.network, bool, "disturb.restore", ports=ports, **names
            )
        except NotObserved as error:
            if ports is not None:  # otherwise the first failure is the one to report
                cause = str(error)
                raise NotObserved(
                    f"{outage.stop} MAY STILL BE DOWN; its timer will try to start it: {cause}"
                ) from None


class FallbackSign:
    """The declared sign of a fallback."""

    def __init__(self, session: Session, outage: Outage) -> None:
        self._session, self._outage = session, outage
        self._mark = 0.0

    def __str__(self) -> str:
        metric = self._outage.metric
        return f"a rise of {metric.name}" if metric else f"a journal line with `{self._outage.journal}`"

    async def appeared(self, wait: float = 0.0) -> bool:
        """Whether it showed since the last call."""
        outage, before = self._outage, self._mark
        if outage.metric:
            self._mark = await self._metric()
            return self._mark > before
        unit = (
            (await self._session.snapshot())
            .unit(str(self._session.registry.endpoint(outage.agent).unit))
            .name
        )
        self._mark, lines = await host.ask(
            self._session.network,
            tuple[float, int],
            "disturb.journal",
            unit=unit,
            text=outage.journal,
            since=before,
            wait=wait,
        )
        return lines > 0

    async def _metric(self) -> float:
        """The sum over all labels. A labelled counter is absent until it first counts."""
        from prometheus_client.parser import text_string_to_metric_families

        metric = self._outage.metric
        assert metric
        endpoint = self._session.registry.endpoint(metric.service or self._outage.agent)
        async with await self._session.connect(endpoint) as connection:
            exchange = await connection.send(
                "GET", endpoint.place.path + metric.path, limit=QUICK, headers={"Accept": "text/plain"}
            )
        if exchange.ok:
            with suppress(ValueError, IndexError):
                samples = [
                    s for family in text_string_to_metric_families(exchange.text) for s in family.samples
                ]
                return math.fsum(s.value for s in samples if s.name in (metric.name, f"{metric.name}_total"))
        raise NotObserved(f"no Prometheus metrics from {exchange.request}: {exchange.outcome}")
