"""Reads a site's allocations from ColdFront, in a fixed number of queries."""

from collections import defaultdict
from datetime import date
from typing import Any

from coldfront.core.allocation.models import (
    Allocation,
    AllocationAttribute,
    AllocationChangeRequest,
    AllocationUser,
)
from coldfront.core.project.models import ProjectUser
from coldfront.core.resource.models import Resource
from django.core.exceptions import ImproperlyConfigured
from django.db.models import Max

from .conf import Site
from .plan import Request
from .standing import Standing, count_from, standing

States = list[tuple[str, date | None]]
"""Each status and start date that an allocation has had, with the present ones last."""


def read(site: Site, only: int | None) -> dict[int, Request]:
    known = Resource.objects.filter(name__in=site.resources)
    missing = set(site.resources) - set(known.values_list("name", flat=True))
    if missing or not site.resources:
        # After a resource is renamed, all its allocations would seem to be deleted.
        raise ImproperlyConfigured(
            f"ColdFront lacks the resources {sorted(missing)}. "
            "Mend FEDERATION_SITES, or run federation_setup."
        )
    allocations = Allocation.objects.filter(resources__in=known)
    if only is not None:
        allocations = allocations.filter(pk=only)

    attributes: dict[int, dict[str, list[str]]] = defaultdict(dict)
    rows = AllocationAttribute.objects.filter(allocation__in=allocations).order_by("pk")
    for pk, name, value in rows.values_list(
        "allocation", "allocation_attribute_type__name", "value"
    ):
        attributes[pk].setdefault(name, []).append(value)

    users: dict[int, set[str]] = defaultdict(set)
    for pk, user in AllocationUser.objects.filter(
        allocation__in=allocations, status__name="Active", user__is_active=True
    ).values_list("allocation", "user__username"):
        users[pk].add(user)

    roles: dict[int, dict[str, str]] = defaultdict(dict)
    for project, user, role in ProjectUser.objects.filter(
        project__in=allocations.values("project"), status__name="Active"
    ).values_list("project", "user__username", "role__name"):
        roles[project][user] = role

    extended = dict(
        AllocationChangeRequest.objects.filter(
            allocation__in=allocations,
            status__name="Approved",
            end_date_extension__gt=0,
        )
        .values_list("allocation")
        .annotate(Max("modified"))
    )

    requests = {}
    for allocation, states in _with_states(allocations):
        project = allocation.project
        people = roles[project.pk] | {project.pi.username: "Manager"}
        requests[allocation.pk] = Request(
            id=allocation.pk,
            created=allocation.created,
            title=project.title,
            standing=_standing(allocation, states),
            start=allocation.start_date,
            end=allocation.end_date,
            count_from=count_from(states),
            attributes=attributes[allocation.pk],
            # Who leaves a project stays on its expired allocations in ColdFront.
            users=users[allocation.pk] & people.keys(),
            managers={user for user, role in people.items() if role == "Manager"},
            extended=extended.get(allocation.pk),
        )
    return requests


def standing_of(allocation: Any) -> Standing:
    ((found, states),) = _with_states(Allocation.objects.filter(pk=allocation.pk))
    return _standing(found, states)


def _with_states(allocations: Any) -> list[tuple[Any, States]]:
    found = list(allocations.select_related("status", "project__pi", "project__status"))
    changes = Allocation.history.filter(id__in=allocations.values("pk"))
    history = defaultdict(list)
    for pk, created, status, start in changes.order_by("history_id").values_list(
        "id", "created", "status__name", "start_date"
    ):
        history[pk, created].append((status, start))
    return [
        (a, [*history[a.pk, a.created], (a.status.name, a.start_date)]) for a in found
    ]


def _standing(allocation: Any, states: States) -> Standing:
    *history, status = (status for status, _ in states)
    return standing(status, history, is_archived(allocation))


def is_archived(allocation: Any) -> bool:
    return bool(allocation.project.status.name == "Archived")
