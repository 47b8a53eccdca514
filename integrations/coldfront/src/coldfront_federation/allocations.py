"""Reads a site's allocations from ColdFront, in a fixed number of queries."""

from collections import defaultdict

from coldfront.core.allocation.models import (
    Allocation,
    AllocationAttribute,
    AllocationUser,
)
from coldfront.core.project.models import ProjectUser
from coldfront.core.resource.models import Resource
from django.core.exceptions import ImproperlyConfigured

from .conf import Site
from .plan import Request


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

    requests = {}
    for allocation in allocations.select_related("status", "project__pi"):
        project = allocation.project
        people = roles[project.pk] | {project.pi.username: "Manager"}
        requests[allocation.pk] = Request(
            id=allocation.pk,
            title=project.title,
            status=allocation.status.name,
            start=allocation.start_date,
            end=allocation.end_date,
            attributes=attributes[allocation.pk],
            # Who leaves a project stays on its expired allocations in ColdFront.
            users=users[allocation.pk] & people.keys(),
            managers={user for user, role in people.items() if role == "Manager"},
        )
    return requests
