"""Fills ColdFront's gauges of hours and service units."""

from collections import Counter, defaultdict
from typing import Any

from coldfront.core.allocation.models import AllocationAttributeUsage

from .conf import Site
from .models import Report
from .plan import number


def fill(site: Site, allocations: Any) -> None:
    """ColdFront has one gauge for an attribute, so it gets the sum of all sites."""
    used: dict[int, Counter[str]] = defaultdict(Counter)
    reports = Report.objects.filter(allocation__in=allocations)
    for pk, facts in reports.values_list("allocation", "facts"):
        # A site that has counted nothing has no figure, and that is a count of 0.
        if facts.get("term", {}).get("reason"):
            used[pk].update(facts["hours"])

    gauges = defaultdict(list)
    found = AllocationAttributeUsage.objects.filter(
        allocation_attribute__allocation__in=allocations,
        allocation_attribute__allocation_attribute_type__name__in=site.allowances,
    ).select_related("allocation_attribute__allocation_attribute_type")
    for gauge in found.order_by("pk"):
        attribute = gauge.allocation_attribute
        resource = site.allowances[attribute.allocation_attribute_type.name]
        gauges[attribute.allocation_id, resource].append(gauge)
    for (pk, resource), sharers in gauges.items():
        if pk in used:
            _share(used[pk][resource], sharers)


def _share(used: float, gauges: list[Any]) -> None:
    """The oldest attribute is used up first, and the newest takes any excess."""
    for gauge in gauges:
        size = float(number(gauge.allocation_attribute.value) or 0)
        part = used if gauge is gauges[-1] else min(used, size)
        used -= part
        if gauge.value != round(part, 2):
            gauge.value = round(part, 2)
            gauge.save()
