"""What an allocation's ClusterNS should be. Nothing here makes a request or a query."""

import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from typing import Any

from django.utils.text import slugify

from .conf import UNITS, Site
from .standing import Standing

Json = dict[str, Any]

OWN_FIELDS = ("access", "members", "quota", "suspended", "term")
NUMBER = re.compile(r"[0-9]{1,12}(\.[0-9]{1,3})?")


@dataclass
class Request:
    """What ColdFront says of one allocation."""

    id: int
    created: datetime
    title: str
    standing: Standing
    start: date | None
    end: date | None
    count_from: date | None = None
    """The day from which hours count, if that is not `start`."""
    attributes: dict[str, list[str]] = field(default_factory=dict)
    """By name. An allocation can have several of one name."""
    users: set[str] = field(default_factory=set)
    managers: set[str] = field(default_factory=set)
    extended: datetime | None = None
    """When an extension was last approved."""


@dataclass
class Plan:
    spec: Json | None
    """The plugin's own fields, or None if no group is to be made."""
    problems: list[str] = field(default_factory=list)


def group_name(prefix: str, request: Request, tagged: bool = False) -> str:
    """The tagged name is for when another database's allocation has the plain one."""
    # With the id first, a title can spell neither another's name nor kube-*.
    stem = f"{prefix}{request.id}-"
    slug = "-".join(re.findall("[a-z0-9]+", slugify(request.title))) or "project"
    if tagged:
        second = _utc(request.created).encode()
        slug = f"{hashlib.sha256(second).hexdigest()[:6]}-{slug}"
    room = min(30, max(0, 63 - len(stem)))
    return (stem + slug[:room]).rstrip("-")


def own_fields(spec: Json) -> Json:
    return {key: spec[key] for key in OWN_FIELDS if spec.get(key)}


def plan(site: Site, request: Request, current: Json | None, now: datetime) -> Plan:
    """ColdFront's days are those of the time zone of `now`."""
    if current is None and not request.standing.gets_a_group:
        return Plan(None)
    if current is not None and _is_shut_out(request, current):
        return Plan(closed(current, now))

    before = current or {}
    problems: list[str] = []
    if _is_over(request, before, now):
        spec = before | {"term": _ended(before, now)}
    else:
        spec = _limits(site, request, before, now.tzinfo, problems)
    if problems and current is None:
        # Without the mistyped limit it would get the site's default, or no end.
        return Plan(None, problems)
    members = _members(site, request, problems)
    return Plan(own_fields(spec | {"access": "None", "members": members}), problems)


def closed(current: Json, now: datetime) -> Json:
    """Nobody gets in, and the hardware goes back. The data stays."""
    changes = {"suspended": True, "members": None, "term": _ended(current, now)}
    return own_fields(current | changes)


def removals_only(wanted: Json, current: Json) -> Json:
    """What must still happen when the site refuses `wanted`."""
    staying = wanted.get("members", {}).get("users", {})
    present = current.get("members", {}).get("users", {})
    users = {name: level for name, level in staying.items() if name in present}
    return own_fields(current | {"members": users and {"users": users}})


def number(value: str) -> Decimal | None:
    """An attribute's value, or None if it is mistyped."""
    return Decimal(value.strip()) if NUMBER.fullmatch(value.strip()) else None


def allowances(term: Json) -> Json:
    """A term's hours by resource, and its service units under UNITS."""
    units = {UNITS: term[UNITS]} if UNITS in term else {}
    return dict(term.get("hours", {})) | units


def has_ended(spec: Json, now: datetime) -> bool:
    until = spec.get("term", {}).get("until")
    return until is not None and until <= _utc(now)


def _is_shut_out(request: Request, current: Json) -> bool:
    """Only an approval lets people back in."""
    if request.standing is Standing.ACTIVE:
        return False
    return request.standing is Standing.WITHDRAWN or bool(current.get("suspended"))


def _is_over(request: Request, current: Json, now: datetime) -> bool:
    """Only an approval, of the allocation or of an extension, reopens a term."""
    if request.standing is Standing.EXPIRED:
        return True
    if request.standing is Standing.NOT_RENEWED:
        return "until" not in current.get("term", {}) or has_ended(current, now)
    if request.standing is Standing.ACTIVE or not has_ended(current, now):
        return False
    return request.extended is None or not has_ended(current, request.extended)


def _ended(current: Json, now: datetime) -> Json:
    term: Json = current.get("term", {})
    if has_ended(current, now):
        return term
    # A booking's start would come after this end, which the site refuses.
    kept = {key: value for key, value in term.items() if key != "from"}
    return kept | {"until": _utc(now)}


def _limits(
    site: Site, request: Request, before: Json, zone: tzinfo | None, problems: list[str]
) -> Json:
    """The quota and the term. A part that cannot be read stays as it was."""
    old_allowances = allowances(before.get("term", {}))
    names = {name: (resource, "") for name, resource in site.allowances.items()}
    hours = _amounts(request, names, old_allowances, problems)
    term = _dates(request, before, zone, problems)
    if UNITS in hours:
        term[UNITS] = hours.pop(UNITS)
    return {
        "quota": _amounts(request, site.quota, before.get("quota", {}), problems),
        "term": term | ({"hours": hours} if hours else {}),
    }


def _amounts(
    request: Request, names: dict[str, tuple[str, str]], old: Json, problems: list[str]
) -> Json:
    """`names` has each attribute's resource and unit. Like amounts add up."""
    sums: dict[tuple[str, str], Decimal] = defaultdict(Decimal)
    mistyped = set()
    for attribute, (resource, unit) in names.items():
        for value in request.attributes.get(attribute, []):
            if (amount := number(value)) is not None:
                sums[resource, unit] += amount
                continue
            problems.append(f'{attribute} is "{value}". Write a number, as 8 or 0.5.')
            mistyped.add(resource)
    found = {
        resource: f"{total}{unit}"
        for (resource, unit), total in sums.items()
        if resource not in mistyped
    }
    return found | {name: old[name] for name in mistyped & old.keys()}


def _dates(
    request: Request, before: Json, zone: tzinfo | None, problems: list[str]
) -> Json:
    old_term = before.get("term", {})
    kept = {key: old_term[key] for key in old_term.keys() - {"hours", UNITS}}
    if request.standing is Standing.NOT_RENEWED:
        return kept
    if request.start and request.end and request.end < request.start:
        problems.append("The end date is before the start date. Change one of them.")
        return kept
    if before and not request.end and request.standing is not Standing.ACTIVE:
        return kept
    dates = {}
    if request.start:
        dates["from"] = _midnight(request.start, 0, zone)
    if first := request.count_from or request.start:
        dates["countFrom"] = _midnight(first, 0, zone)
    if request.end:
        dates["until"] = _midnight(request.end, 1, zone)
    return dates


def _members(site: Site, request: Request, problems: list[str]) -> Json:
    users = {}
    for user in sorted(request.users):
        name = site.user_prefix + user
        if name.startswith("system:") or not 0 < len(name) <= 253:
            problems.append(f'"{name}" is left out: the site allows no such user name.')
        elif user in request.managers:
            users[name] = site.manager_access
        else:
            users[name] = site.user_access
    return {"users": users} if users else {}


def _midnight(day: date, days_later: int, zone: tzinfo | None) -> str:
    # People write 9999-12-31 for "never", and the day after that does not exist.
    day = min(max(day, date(1971, 1, 1)), date(9000, 1, 1))
    return _utc(datetime.combine(day + timedelta(days_later), time(), zone))


def _utc(moment: datetime) -> str:
    """In this one form, times compare as text."""
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
