"""Says a site's amounts and times as ColdFront's pages do."""

from datetime import date, datetime, time, timedelta

from django.template.defaultfilters import floatformat
from django.utils import timezone
from django.utils.formats import date_format
from kubernetes.utils import parse_quantity

from .conf import QUOTA, Site
from .plan import Json

HOURS = {
    "cpu": "CPU cores",
    "memory": "Memory (GiB)",
    "nvidia.com/gpu": "GPUs",
    "storage": "Storage (GiB)",
}


def bare(resource: str) -> str:
    return resource.removeprefix("requests.")


def amounts(site: Site, quota: Json) -> dict[str, str]:
    """By the attributes' names and in their units. Other limits keep their names."""
    attributes = _attributes(site)
    shown = {}
    for resource, amount in quota.items():
        plain = resource.removeprefix("spare:")
        name, unit = attributes.get(bare(plain), (bare(plain), ""))
        name = name if plain == resource else f"Spare {name}"
        try:
            shown[name] = figure(parse_quantity(amount) / parse_quantity(f"1{unit}"))
        except ValueError:
            # The settings have a unit that does not exist, which the page reports.
            shown[name] = amount
    return shown


def of_attributes(site: Site, quota: Json) -> Json:
    """The part of a quota that an attribute can set."""
    attributes = _attributes(site)
    return {name: amount for name, amount in quota.items() if bare(name) in attributes}


def listed(site: Site, quota: Json) -> str:
    return ", ".join(f"{name}: {it}" for name, it in amounts(site, quota).items())


def recorded(site: Site, resource: str) -> str:
    """What hours were recorded for, as in "GPUs"."""
    attributes = _attributes(site)
    return HOURS.get(resource) or attributes.get(resource, (resource, ""))[0]


def figure(amount: object) -> str:
    return str(floatformat(amount, "-2g")).removesuffix(".00")


def moment(text: str) -> datetime:
    local: datetime = timezone.localtime(
        datetime.fromisoformat(text), timezone.get_default_timezone()
    )
    return local


def end_in_force(facts: Json) -> datetime | None:
    """A booking has the exact time. Without one there is a time or a last day."""
    until = (facts.get("booking") or {}).get("until") or facts.get("until")
    if until is None or "T" in until:
        return moment(until) if until else None
    after = date.fromisoformat(until) + timedelta(days=1)
    return datetime.combine(after, time(), timezone.get_default_timezone())


def at(when: datetime) -> str:
    return f"{date_format(when.date())} at {when:%H:%M %Z}"


def start(when: datetime) -> str:
    return str(date_format(when.date())) if when.time() == time() else at(when)


def end(when: datetime) -> str:
    """An end at midnight is the end of the day before, as in ColdFront's End Date."""
    if when.time() != time():
        return at(when)
    return f"the end of {date_format(when.date() - timedelta(days=1))}"


def span(dates: Json) -> str:
    """As in " from March 1, 2035 until the end of March 7, 2035"."""
    words = ""
    if dates.get("from") and moment(dates["from"]) > timezone.now():
        words += f" from {start(moment(dates['from']))}"
    if dates.get("until"):
        words += f" until {end(moment(dates['until']))}"
    return words


def _attributes(site: Site) -> dict[str, tuple[str, str]]:
    """By resource, the attribute's name and its unit."""
    named = [*QUOTA.items(), *site.quota.items()]
    return {bare(resource): (name, unit) for name, (resource, unit) in named}
