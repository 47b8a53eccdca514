"""Gathers what a page shows of each group, as JSON that a Report stores.

Release 0.7 stored only some of these keys, so a reader must do without any of them.
"""

import json
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta

from .answers import condition, is_made
from .api import Api
from .conf import UNITS
from .login import VIEW_FIELDS
from .plan import Json, allowances

STATUS_FIELDS = ("booking", "waiting", "notice", "until", "memberAccess")
TERM_ANNOTATION = "slateci.io/term"
# What only the namespace tells.
NAMESPACE_FACTS = ("uid", "gone", "remade", "windows")


def gather(
    api: Api,
    view: Json,
    groups: dict[int, Json],
    earlier: dict[int, Json],
    since: datetime,
) -> dict[int, Json]:
    """`earlier` has the facts that were stored, at the time `since` or later."""
    months = _months(api, groups, earlier, since)
    of_site = _of_site(view)
    return {
        pk: of_site
        | _of_group(group)
        | _of_namespace(api, group, earlier.get(pk, {}))
        | {"months": months[pk]}
        for pk, group in groups.items()
    }


def _of_site(view: Json) -> Json:
    this_month = f"{datetime.now(UTC):%Y-%m}"
    rates = [
        rates
        for month, rates in sorted(view.get("rates", {}).items())
        if month <= this_month
    ]
    return {
        "has_rates": bool(rates and rates[-1]),
        "view": {key: view[key] for key in VIEW_FIELDS if key in view},
    }


def _of_group(group: Json) -> Json:
    spec = group.get("spec", {})
    status = group.get("status", {})
    used = status.get("hoursUsed", {})
    if "unitsUsed" in status:
        used = used | {UNITS: status["unitsUsed"]}
    return {key: status.get(key) for key in STATUS_FIELDS} | {
        "namespace": group["metadata"]["name"],
        "version": group["metadata"]["resourceVersion"],
        "made": is_made(group),
        "ready": {"reason": condition(group, "Ready").get("reason")},
        "term": {"reason": condition(group, "InTerm").get("reason")},
        "suspended": spec.get("suspended", False),
        "quota": status.get("quota", {}),
        "hours": used,
        "asked": {
            "quota": spec.get("quota", {}),
            "until": spec.get("term", {}).get("until"),
            "allowances": allowances(spec.get("term", {})),
        },
    }


def _of_namespace(api: Api, group: Json, earlier: Json) -> Json:
    """It is read only when the group has changed, as it does with its namespace."""
    name = group["metadata"]["name"]
    if earlier.get("namespace") != name:
        earlier = {}
    known = {key: earlier[key] for key in NAMESPACE_FACTS if key in earlier}
    is_unchanged = earlier.get("version") == group["metadata"]["resourceVersion"]
    if is_unchanged or not (is_made(group) or known):
        return known
    namespace = api.namespace(name)
    if namespace is None:
        return known | {"gone": True}
    if known.get("uid", namespace.uid) != namespace.uid:
        known["remade"] = namespace.creation_timestamp.isoformat()
    term = json.loads((namespace.annotations or {}).get(TERM_ANNOTATION, "{}"))
    windows = term.get("windows", [])
    return known | {"uid": namespace.uid, "gone": False, "windows": windows}


def _months(
    api: Api, groups: dict[int, Json], earlier: dict[int, Json], since: datetime
) -> dict[int, Json]:
    """By allocation and month, the hours of each resource and of each of its kinds.

    A month that was over long before the last sync is not read again.
    """
    names = {group["metadata"]["name"]: pk for pk, group in groups.items()}
    months: dict[int, Json] = defaultdict(dict)
    for name, pk in names.items():
        known = earlier.get(pk, {})
        if known.get("namespace") == name and "months" in known:
            months[pk] = dict(known["months"])
    if not any(is_made(group) for group in groups.values()):
        return months
    recent = _months_since(since) if len(months) == len(names) else None
    only = next(iter(names)) if len(names) == 1 else None
    for usage in api.usage(only, recent):
        if usage["group"] not in names:
            continue
        total: Counter[str] = Counter()
        for field in ("hours", "hoursByKind"):
            for day in usage.get(field, {}).values():
                total.update(day)
        months[names[usage["group"]]][usage["month"]] = dict(total)
    return months


def _months_since(moment: datetime) -> list[str]:
    """It starts a month early, since hours can be recorded late."""
    first = moment.astimezone(UTC) - timedelta(days=31)
    days = (datetime.now(UTC) - first).days + 2
    return sorted({f"{first + timedelta(day):%Y-%m}" for day in range(days)})
