"""Reads a site's allocations from ColdFront, in a fixed number of queries."""

from collections import defaultdict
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
from .standing import Standing, standing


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

    attributes: dict[int, dict[str, str]] = defaultdict(dict)
    rows = AllocationAttribute.objects.filter(allocation__in=allocations).order_by("pk")
    for pk, name, value in rows.values_list(
        "allocation", "allocation_attribute_type__name", "value"
    ):
        attributes[pk].setdefault(name, value)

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
    for allocation, its_standing in with_standings(allocations):
        project = allocation.project
        people = roles[project.pk] | {project.pi.username: "Manager"}
        requests[allocation.pk] = Request(
            id=allocation.pk,
            created=allocation.created,
            title=project.title,
            standing=its_standing,
            start=allocation.start_date,
            end=allocation.end_date,
            attributes=attributes[allocation.pk],
            # Who leaves a project stays on its expired allocations in ColdFront.
            users=users[allocation.pk] & people.keys(),
            managers={user for user, role in people.items() if role == "Manager"},
            extended=extended.get(allocation.pk),
        )
    return requests


def with_standings(allocations: Any) -> list[tuple[Any, Standing]]:
    found = list(allocations.select_related("status", "project__pi", "project__status"))
    # The history of an Active allocation decides nothing.
    inactive = allocations.exclude(status__name="Active").values("pk")
    changes = Allocation.history.filter(id__in=inactive).order_by("history_id")
    history = defaultdict(list)
    for pk, created, status in changes.values_list("id", "created", "status__name"):
        history[pk, created].append(status)
    return [
        (a, standing(a.status.name, history[a.pk, a.created], is_archived(a)))
        for a in found
    ]


def is_archived(allocation: Any) -> bool:
    return bool(allocation.project.status.name == "Archived")
