"""Reading a counter from Prometheus text."""

import math
from collections.abc import Mapping


def series_total(text: str, name: str, labels: Mapping[str, str]) -> float | None:
    """The sum of the series that have this name and these labels, or None if the text holds no metrics.

    A labelled counter is absent until it first counts, and so reads as zero.
    """
    from prometheus_client.parser import text_string_to_metric_families

    try:
        samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    except (ValueError, IndexError):
        return None
    if not text.strip():
        return None
    return math.fsum(
        s.value for s in samples if s.name in (name, f"{name}_total") and labels.items() <= s.labels.items()
    )
