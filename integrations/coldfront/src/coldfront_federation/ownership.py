"""Which groups at a site belong to this database.

An id does not say. A restored database gives ids out again, and a second ColdFront has
the same ones. So each group also has a stamp: the time when its allocation was created.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime

from coldfront.core.allocation.models import Allocation

from .api import ALLOCATION_LABEL, SITE_LABEL, Api, stamp_on
from .conf import Site
from .models import Claim
from .plan import Json


def stamp(created: datetime) -> str:
    # Django's dumpdata keeps only milliseconds.
    return created.astimezone(UTC).isoformat(timespec="milliseconds")


@dataclass
class Groups:
    """The groups that have the site's label."""

    current: dict[int, Json] = field(default_factory=dict)
    """The group of each allocation that exists."""
    retired: dict[int, list[Json]] = field(default_factory=lambda: defaultdict(list))
    """Those of deleted allocations, and second groups from runs that overlapped."""
    foreign: list[Json] = field(default_factory=list)
    """Those that this database did not make."""

    def own(self) -> list[tuple[int, Json]]:
        retired = [(pk, g) for pk, groups in self.retired.items() for g in groups]
        return [*self.current.items(), *retired]


def read(api: Api, site: Site, only: int | None) -> Groups:
    listed = api.groups(only)
    live = {pk: stamp(created) for pk, created in _allocations(only).items()}
    claims = _claims(site, only)
    known = {*live.items(), *claims}
    inherited = {pk: mark for (pk, mark), claim in claims.items() if claim.inherited}

    groups = Groups()
    for group in listed:
        pk = int(group["metadata"]["labels"][ALLOCATION_LABEL])
        mark = stamp_on(group) or inherited.get(pk)
        if (pk, mark) not in known:
            groups.foreign.append(group)
        elif mark == live.get(pk) and pk not in groups.current:
            groups.current[pk] = group
        else:
            groups.retired[pk].append(group)
    return groups


def claim(site: Site, allocation: int, created: datetime, save: bool) -> Claim:
    """Comes before the group is made, since the allocation can go at any moment."""
    key = {"site": site.name, "allocation": allocation, "created": created}
    found: Claim | None = Claim.objects.filter(**key).first()
    if found is None:
        found = Claim(**key)
        if save:
            Claim.objects.bulk_create([found], ignore_conflicts=True)
    return found


def remember(site: Site, only: int | None, groups: Groups) -> None:
    """Notes each allocation's namespace, and the claims that a restore has lost."""
    live, claims = _allocations(only), _claims(site, only)
    for pk in groups.current.keys() & live.keys():
        found = claims.get((pk, stamp(live[pk])))
        namespace = groups.current[pk].get("spec", {}).get("Namespace", "")
        if found is None or (namespace and namespace != found.namespace):
            Claim.objects.update_or_create(
                site=site.name,
                allocation=pk,
                created=live[pk],
                defaults={"namespace": namespace},
            )


def describe_foreign(group: Json) -> str:
    name = group["metadata"]["name"]
    return (
        f"This ColdFront did not make the group {name}, and leaves it alone. Another "
        "ColdFront has the same key in FEDERATION_SITES, or this database was restored "
        "from a backup that is older than the group's allocation. If no ColdFront "
        "looks after the group, delete it, or keep it and end this report with: "
        f"kubectl label clusterns {name} {SITE_LABEL}-"
    )


def _allocations(only: int | None) -> dict[int, datetime]:
    allocations = Allocation.objects.all()
    if only is not None:
        allocations = allocations.filter(pk=only)
    return dict(allocations.values_list("pk", "created"))


def _claims(site: Site, only: int | None) -> dict[tuple[int, str], Claim]:
    claims = Claim.objects.filter(site=site.name)
    if only is not None:
        claims = claims.filter(allocation=only)
    return {(claim.allocation, stamp(claim.created)): claim for claim in claims}
