"""Keeps in ColdFront what the allocations' pages show."""

from typing import Any

from coldfront.core.allocation.models import Allocation
from django.utils import timezone

from . import facts, gauges
from .api import Api
from .conf import Site
from .models import Report
from .plan import Json


def mark_outdated(site: Site, only: int | None) -> None:
    _stored(site, only).update(outdated=True)


def store(
    api: Api,
    site: Site,
    only: int | None,
    view: Json,
    groups: dict[int, Json],
    troubles: dict[int, Json],
) -> None:
    """`troubles` has more facts, also of allocations that have no group."""
    now = timezone.now()
    stored = {report.allocation_id: report for report in _stored(site, only)}
    earlier = {pk: report.facts for pk, report in stored.items()}
    since = min((report.read_at for report in stored.values()), default=now)
    found = facts.gather(api, view, groups, earlier, since)

    existing = Allocation.objects.all()
    if only is not None:
        existing = existing.filter(pk=only)
    wanted = (found.keys() | troubles.keys()) & set(
        existing.values_list("pk", flat=True)
    )
    new, changed = [], []
    for pk in wanted:
        own = found.get(pk, {}) | troubles.get(pk, {})
        if pk not in stored:
            new.append(Report(allocation_id=pk, site=site.name, facts=own, read_at=now))
        elif stored[pk].facts != own:
            stored[pk].facts = own
            changed.append(stored[pk])
    Report.objects.bulk_create(new, batch_size=200, ignore_conflicts=True)
    Report.objects.bulk_update(changed, ["facts"], batch_size=200)
    for pk in stored.keys() - wanted:
        stored[pk].delete()
    _stored(site, only).update(read_at=now, outdated=False)
    gauges.fill(site, _stored(site, only).values("allocation"))


def _stored(site: Site, only: int | None) -> Any:
    reports = Report.objects.filter(site=site.name)
    return reports if only is None else reports.filter(allocation=only)
