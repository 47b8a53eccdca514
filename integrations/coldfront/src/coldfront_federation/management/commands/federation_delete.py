from argparse import ArgumentParser
from typing import Any

from coldfront.core.allocation.models import Allocation
from django.core.management.base import BaseCommand, CommandError
from django.utils import timezone

from ... import ownership
from ...allocations import is_archived, standing_of
from ...api import connect
from ...conf import Site, sites
from ...plan import Json, has_ended
from ...standing import Standing

OVER = {"Expired", "Revoked", "Denied"}


def is_over(allocation: Any, group: Json | None) -> bool:
    if group is not None and standing_of(allocation) is Standing.NOT_RENEWED:
        return has_ended(group.get("spec", {}), timezone.now())
    return allocation.status.name in OVER or is_archived(allocation)


class Command(BaseCommand):
    help = "Deletes the namespace of an allocation that is over, with all its data."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("allocation", type=int, help="the allocation's id")
        parser.add_argument(
            "--yes", action="store_true", help="delete; without it, only say what goes"
        )

    def handle(self, *_: Any, **options: Any) -> None:
        pk = options["allocation"]
        found = 0
        for site in sites():
            try:
                found += self.delete(site, pk, options["yes"])
            except CommandError:
                raise
            except Exception as error:
                raise CommandError(f"{site.name}: {error}") from error
        if not found:
            raise CommandError(
                f"Allocation {pk} has no group of this ColdFront's at any site."
            )

    def delete(self, site: Site, pk: int, confirmed: bool) -> int:
        with connect(site, timeout=30) as api:
            # The site first: an approval after this read changes the group, and
            # the site then refuses to delete it.
            found = ownership.read(api, site, pk)
            for group in found.foreign:
                self.stderr.write(f"{site.name}: {ownership.describe_foreign(group)}")
            allocation = Allocation.objects.filter(pk=pk).first()
            if allocation and not is_over(allocation, found.current.get(pk)):
                raise CommandError(
                    f"Allocation {pk} is {allocation.status.name}, and is not over. "
                    "Revoke it first."
                )
            if confirmed:
                # The site may keep the namespace, for this allocation to come back to.
                ownership.remember(site, pk, found)
            groups = [group for _, group in found.own()]
            for group in groups:
                what = f"{group['metadata']['name']} and its data"
                if confirmed:
                    api.delete(group)
                    self.stdout.write(f"{site.name}: deleting {what}")
                else:
                    self.stdout.write(f"{site.name}: --yes would delete {what}")
        return len(groups)
