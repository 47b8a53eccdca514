from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from ...answers import condition
from ...conf import Site, sites
from ...ownership import describe_foreign
from ...sync import sync, unapplied

NOT_WAITING = {None, "Provisioned", "Provisioning", "Suspended", "Terminating"}
# How many seconds a site may go without applying any of the changes that wait.
PATIENCE = 30.0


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
            result = sync(site, dry_run=dry_run, patience=PATIENCE)
        except Exception as error:
            # Whatever is wrong with one site, the others go on.
            self.stderr.write(f"{site.name}: {type(error).__name__}: {error}")
            return False
        for change in result.changes:
            self.stdout.write(f"{site.name}: {'would ' if dry_run else ''}{change}")
        for pk, group in result.groups.current.items():
            ready = condition(group, "Ready")
            if ready.get("reason") not in NOT_WAITING:
                why = f"{ready['reason']}: {ready['message']}"
                self.stdout.write(f"{site.name}: allocation {pk} waits: {why}")
        errors = [
            f"allocation {pk}: {problem}"
            for pk, problems in result.problems.items()
            for problem in problems
        ]
        errors += [
            f"allocation {pk}: The site refused it: {refusal}"
            for pk, refusal in result.refusals.items()
        ]
        errors += [
            f"allocation {pk}: The site has not applied the latest change. {cause}"
            for pk, cause in unapplied(result.groups.own())
        ]
        errors += [describe_foreign(group) for group in result.groups.foreign]
        for line in errors:
            self.stderr.write(f"{site.name}: {line}")
        return not errors
