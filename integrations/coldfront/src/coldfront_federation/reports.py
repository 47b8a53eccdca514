"""Keeps in ColdFront what the allocations' pages show."""

from collections import Counter
from typing import Any

from coldfront.core.allocation.models import Allocation, AllocationAttributeUsage
from django.utils import timezone

from . import login
from .answers import condition, is_made
from .conf import Site
from .models import Report
from .plan import Json


def mark_outdated(site: Site, only: int | None) -> None:
    _stored(site, only).update(outdated=True)


def store(
    site: Site,
    only: int | None,
    view: Json,
    groups: dict[int, Json],
    problems: dict[int, list[str]],
    unapplied: dict[int, str],
) -> None:
    existing = Allocation.objects.all()
    if only is not None:
        existing = existing.filter(pk=only)
    wanted = (groups.keys() | problems.keys()) & set(
        existing.values_list("pk", flat=True)
    )
    stored = {report.allocation_id: report for report in _stored(site, only)}
    now = timezone.now()
    new, changed = [], []
    for pk in wanted:
        facts: Json = {"problems": problems.get(pk, [])}
        if pk in groups:
            facts |= _facts(view, groups[pk]) | {"unapplied": unapplied.get(pk)}
        if pk not in stored:
            new.append(
                Report(allocation_id=pk, site=site.name, facts=facts, read_at=now)
            )
        elif stored[pk].facts != facts:
            stored[pk].facts = facts
            changed.append(stored[pk])
    Report.objects.bulk_create(new, batch_size=200, ignore_conflicts=True)
    Report.objects.bulk_update(changed, ["facts"], batch_size=200)
    for pk in stored.keys() - wanted:
        stored[pk].delete()
    _stored(site, only).update(read_at=now, outdated=False)
    _fill_gauges(site, only)


def _stored(site: Site, only: int | None) -> Any:
    reports = Report.objects.filter(site=site.name)
    return reports if only is None else reports.filter(allocation=only)


def _facts(view: Json, group: Json) -> Json:
    status = group.get("status", {})
    return {
        "namespace": group["metadata"]["name"],
        "ready": condition(group, "Ready"),
        "term": condition(group, "InTerm"),
        "suspended": group.get("spec", {}).get("suspended", False),
        "quota": status.get("quota", {}),
        "hours": status.get("hoursUsed", {}),
        "made": is_made(group),
        "view": {key: view[key] for key in login.VIEW_FIELDS if key in view},
    }


def _fill_gauges(site: Site, only: int | None) -> None:
    """ColdFront has one gauge for an attribute, so it gets the sum of all sites."""
    allocations = _stored(site, only).values("allocation")
    used: Counter[tuple[int, str]] = Counter()
    reports = Report.objects.filter(allocation__in=allocations)
    for pk, facts in reports.values_list("allocation", "facts"):
        for resource, hours in facts.get("hours", {}).items():
            used[pk, resource] += hours
    for gauge in AllocationAttributeUsage.objects.filter(
        allocation_attribute__allocation__in=allocations,
        allocation_attribute__allocation_attribute_type__name__in=site.hours,
    ).select_related("allocation_attribute__allocation_attribute_type"):
        attribute = gauge.allocation_attribute
        resource = site.hours[attribute.allocation_attribute_type.name]
        key = (attribute.allocation_id, resource)
        if key in used and gauge.value != round(used[key], 2):
            gauge.value = round(used[key], 2)
            gauge.save()
