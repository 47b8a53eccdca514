"""Brings a site's groups into line with ColdFront.

Runs may overlap, and take no lock. Each pass reads the site before the database and
writes only to what it read, and a pass that wrote is followed by another. So whichever
run writes last also looks again, and finds what has changed since.
"""

import math
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from django.utils import timezone

from . import allocations, ownership, reports
from .answers import condition, why_unapplied
from .api import Api, Refused, Stale, connect, stamp_on
from .conf import Site
from .models import Claim
from .ownership import Groups
from .plan import Json, Request, closed, group_name, own_fields, plan, removals_only

MOST_PASSES = 8
# After a change, the controller gets this many seconds to answer for the page.
MOMENT = 2.0


@dataclass
class Result:
    groups: Groups
    changes: list[str] = field(default_factory=list)
    problems: dict[int, list[str]] = field(default_factory=lambda: defaultdict(list))
    refusals: dict[int, str] = field(default_factory=dict)
    check_again: bool = False


def sync(
    site: Site,
    only: int | None = None,
    *,
    dry_run: bool = False,
    timeout: float = 30,
    patience: float = 0,
) -> Result:
    """It waits for changes to be applied, until none was for `patience` seconds."""
    try:
        with connect(site, timeout, dry_run) as api:
            view = api.view()
            run = _one_pass if dry_run else _converge
            result = run(api, site, view, only)
            _await_answers(api, site, only, result, patience)
            if not dry_run:
                _store(api, site, only, view, result)
    except Exception:
        if not dry_run:
            reports.mark_outdated(site, only)
        raise
    return result


def unapplied(groups: Iterable[tuple[int, Json]]) -> list[tuple[int, str]]:
    """The allocations whose groups the site has yet to follow, each with the cause."""
    now = timezone.now()
    return [(pk, why) for pk, group in groups if (why := why_unapplied(group, now))]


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
    groups = ownership.read(api, site, only)
    requests = allocations.read(site, only)
    result = Result(groups)
    for pk in sorted({*groups.current, *groups.retired, *requests}):
        try:
            for group in groups.retired.get(pk, []):
                _close(api, group, result)
            if pk in requests:
                _follow(api, site, view, requests[pk], result)
            elif pk in groups.current:
                _close(api, groups.current[pk], result)
        except Stale:
            result.check_again = True
        except Refused as refusal:
            result.refusals[pk] = str(refusal)
    return result


def _follow(api: Api, site: Site, view: Json, request: Request, result: Result) -> None:
    group = result.groups.current.get(request.id)
    current = None if group is None else own_fields(group.get("spec", {}))
    now = timezone.localtime(timezone=timezone.get_default_timezone())
    wanted = plan(site, request, current, now)
    if wanted.problems:
        result.problems[request.id] += wanted.problems
    if wanted.spec is None:
        return
    stamp = ownership.stamp(request.created)
    if group is None:
        claim = ownership.claim(site, request.id, request.created, not api.dry_run)
        name = _new_name(api, view, request, claim, result.groups)
        api.create(name, request.id, stamp, wanted.spec)
        result.changes.append(f"create {name}")
        result.check_again = True
        return
    try:
        _update(api, group, wanted.spec, result, stamp)
    except Refused:
        _update(api, group, removals_only(wanted.spec, current or {}), result)
        raise


def _new_name(
    api: Api, view: Json, request: Request, claim: Claim, groups: Groups
) -> str:
    """A namespace that the site has kept goes back only to its own allocation."""
    prefix = view.get("namespacePrefix", "")
    plain = group_name(prefix, request)
    earlier: str = claim.namespace or (plain if claim.inherited else "")
    if earlier and api.is_left_over(earlier):
        return earlier
    is_foreign = any(group["metadata"]["name"] == plain for group in groups.foreign)
    return group_name(prefix, request, tagged=is_foreign or api.is_left_over(plain))


def _close(api: Api, group: Json, result: Result) -> None:
    _update(api, group, closed(group.get("spec", {}), timezone.now()), result)


def _update(
    api: Api, group: Json, spec: Json, result: Result, stamp: str | None = None
) -> None:
    current = own_fields(group.get("spec", {}))
    fields = sorted(key for key in spec | current if spec.get(key) != current.get(key))
    if stamp and not stamp_on(group):
        fields.append("stamp")
    if not fields or "deletionTimestamp" in group["metadata"]:
        return
    api.update(group, spec, stamp)
    result.changes.append(f"update {group['metadata']['name']}: {', '.join(fields)}")
    result.check_again = True


def _await_answers(
    api: Api, site: Site, only: int | None, result: Result, patience: float
) -> None:
    """Reads `result.groups` again while the controller is catching up."""
    moment_ends = time.monotonic() + (MOMENT if result.changes else 0)
    fewest, gives_up, pause = math.inf, 0.0, 0.05
    while True:
        own = result.groups.own()
        now, left = time.monotonic(), len(unapplied(own))
        if left < fewest:
            fewest, gives_up = left, now + patience
        reasons = {condition(group, "Ready").get("reason") for _, group in own}
        is_busy = left or "Provisioning" in reasons
        if not ((is_busy and now < moment_ends) or (left and now < gives_up)):
            return
        time.sleep(pause)
        pause = min(pause * 1.5, 2)
        result.groups = ownership.read(api, site, only)


def _store(api: Api, site: Site, only: int | None, view: Json, result: Result) -> None:
    ownership.remember(site, only, result.groups)
    current = result.groups.current
    troubles: dict[int, Json] = defaultdict(dict)
    for pk, problems in result.problems.items():
        troubles[pk]["problems"] = problems
    for pk, refusal in result.refusals.items():
        troubles[pk]["refusal"] = refusal
    for pk, _ in unapplied(current.items()):
        troubles[pk]["unapplied"] = True
    reports.store(api, site, only, view, current, troubles)
