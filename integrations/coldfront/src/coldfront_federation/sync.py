"""Brings a site's groups into line with ColdFront.

Runs may overlap, and take no lock. Each pass reads the site before the database and
writes only to what it read, and a pass that wrote is followed by another. So whichever
run writes last also looks again, and finds what has changed since.
"""

import time
from collections import defaultdict
from dataclasses import dataclass, field

from django.utils import timezone

from . import allocations, reports
from .api import Api, Refused, Stale, connect
from .conf import Site
from .plan import Json, Request, closed, group_name, own_fields, plan, removals_only

MOST_PASSES = 8


@dataclass
class Result:
    changes: list[str] = field(default_factory=list)
    problems: dict[int, list[str]] = field(default_factory=lambda: defaultdict(list))
    groups: dict[int, Json] = field(default_factory=dict)
    check_again: bool = False


def sync(
    site: Site,
    only: int | None = None,
    *,
    dry_run: bool = False,
    timeout: float = 30,
    wait: float = 2,
) -> Result:
    """After a change, it gives the controller `wait` seconds to answer for the page."""
    try:
        with connect(site, timeout, dry_run) as api:
            view = api.view()
            if dry_run:
                return _one_pass(api, site, view, only)
            result = _converge(api, site, view, only)
            deadline = time.monotonic() + (wait if result.changes else 0)
            while time.monotonic() < deadline and _unanswered(result.groups):
                time.sleep(0.2)
                result.groups = {pk: g[0] for pk, g in api.groups(only).items()}
    except Exception:
        if not dry_run:
            reports.mark_outdated(site, only)
        raise
    reports.store(site, only, view, result.groups, result.problems)
    return result


def _converge(api: Api, site: Site, view: Json, only: int | None) -> Result:
    changes: list[str] = []
    for _ in range(MOST_PASSES):
        result = _one_pass(api, site, view, only)
        changes += result.changes
        if not result.check_again:
            result.changes = changes
            return result
    raise RuntimeError(
        f"Groups still changed after {MOST_PASSES} passes. Another program may be "
        "editing them, or the site's controller is older than the plugin."
    )


def _one_pass(api: Api, site: Site, view: Json, only: int | None) -> Result:
    groups = api.groups(only)
    requests = allocations.read(site, only)
    result = Result(groups={pk: found[0] for pk, found in groups.items()})
    for pk in sorted(groups.keys() | requests.keys()):
        found = groups.get(pk, [])
        try:
            if pk in requests:
                _follow(api, site, view, requests[pk], result)
                # Two runs make two groups if the title changes between them.
                found = found[1:]
            for group in found:
                spec = closed(group.get("spec", {}), timezone.now())
                _update(api, group, spec, result)
        except Stale:
            result.check_again = True
        except Refused as refusal:
            result.problems[pk].append(f"The site refused it: {refusal}")
    return result


def _follow(api: Api, site: Site, view: Json, request: Request, result: Result) -> None:
    group = result.groups.get(request.id)
    current = None if group is None else own_fields(group.get("spec", {}))
    now = timezone.localtime(timezone=timezone.get_default_timezone())
    wanted = plan(site, request, current, now)
    if wanted.problems:
        result.problems[request.id] += wanted.problems
    if wanted.spec is None:
        return
    if group is None:
        name = group_name(view.get("namespacePrefix", ""), request)
        api.create(name, request.id, wanted.spec)
        result.changes.append(f"create {name}")
        result.check_again = True
        return
    try:
        _update(api, group, wanted.spec, result)
    except Refused:
        _update(api, group, removals_only(wanted.spec, current or {}), result)
        raise


def _update(api: Api, group: Json, spec: Json, result: Result) -> None:
    current = own_fields(group.get("spec", {}))
    if spec == current or "deletionTimestamp" in group["metadata"]:
        return
    api.update(group, spec)
    fields = sorted(key for key in spec | current if spec.get(key) != current.get(key))
    result.changes.append(f"update {group['metadata']['name']}: {', '.join(fields)}")
    result.check_again = True


def _unanswered(groups: dict[int, Json]) -> bool:
    for group in groups.values():
        ready = reports.condition(group, "Ready")
        seen = ready.get("observedGeneration") == group["metadata"]["generation"]
        if not seen or ready["reason"] == "Provisioning":
            return True
    return False
