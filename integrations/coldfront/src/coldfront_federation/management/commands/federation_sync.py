from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from ...conf import Site, sites
from ...reports import condition
from ...sync import sync

NOT_WAITING = {None, "Provisioned", "Provisioning", "Suspended", "Terminating"}


class Command(BaseCommand):
    help = "Brings each site's groups into line with ColdFront. It deletes nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--dry-run", action="store_true", help="only say what would change"
        )

    def handle(self, *_: Any, **options: Any) -> None:
        if not sites():
            raise CommandError("The setting FEDERATION_SITES names no site.")
        failed = [s.name for s in sites() if not self.sync(s, options["dry_run"])]
        if failed:
            raise CommandError(f"Not everything is in line at {', '.join(failed)}.")

    def sync(self, site: Site, dry_run: bool) -> bool:
        try:
            result = sync(site, dry_run=dry_run)
        except Exception as error:
            # Whatever is wrong with one site, the others go on.
            self.stderr.write(f"{site.name}: {type(error).__name__}: {error}")
            return False
        for change in result.changes:
            self.stdout.write(f"{site.name}: {'would ' if dry_run else ''}{change}")
        for pk, group in result.groups.items():
            ready = condition(group, "Ready")
            if ready.get("reason") not in NOT_WAITING:
                why = f"{ready['reason']}: {ready['message']}"
                self.stdout.write(f"{site.name}: allocation {pk} waits: {why}")
        for pk, problems in result.problems.items():
            for problem in problems:
                self.stderr.write(f"{site.name}: allocation {pk}: {problem}")
        return not result.problems
