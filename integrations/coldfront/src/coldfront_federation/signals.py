"""Syncs an allocation as soon as ColdFront changes it. The command does the rest."""

import logging
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from coldfront.core.allocation import signals
from coldfront.core.allocation.models import Allocation
from coldfront.core.project.signals import project_archive, project_remove_user
from django.db import transaction
from django.dispatch import receiver

from . import reports
from .conf import Site, sites
from .sync import sync

logger = logging.getLogger(__name__)

TIMEOUT = 3.0
# An approval sends a signal for each user, and a slow site must not make it time out.
# So signals spend about ALLOWANCE seconds on a site in each WINDOW, or until it fails.
ALLOWANCE = 10.0
WINDOW = 30.0


@dataclass
class Window:
    end: float = 0
    seconds_left: float = 0


windows: dict[str, Window] = defaultdict(Window)


@receiver(signals.allocation_activate)
@receiver(signals.allocation_disable)
@receiver(signals.allocation_change_approved)
@receiver(signals.allocation_attribute_changed)
def allocation_changed(allocation_pk: int, **_: Any) -> None:
    _after_commit(pk=allocation_pk)


@receiver(signals.allocation_activate_user)
@receiver(signals.allocation_remove_user)
def user_changed(allocation_user_pk: int, **_: Any) -> None:
    _after_commit(allocationuser=allocation_user_pk)


@receiver(project_remove_user)
def user_left_project(project_user_pk: int, **_: Any) -> None:
    _after_commit(project__projectuser=project_user_pk)


@receiver(project_archive)
def project_archived(project_obj: Any, **_: Any) -> None:
    _after_commit(project=project_obj.pk)


def _after_commit(**lookup: int) -> None:
    def run() -> None:
        for site in sites():
            found = Allocation.objects.filter(
                resources__name__in=site.resources, **lookup
            )
            for pk in set(found.values_list("pk", flat=True)):
                _sync_in_window(site, pk)

    transaction.on_commit(run, robust=True)


def _sync_in_window(site: Site, allocation: int) -> None:
    started = time.monotonic()
    if started > windows[site.name].end:
        windows[site.name] = Window(started + WINDOW, ALLOWANCE)
    window = windows[site.name]
    if window.seconds_left <= 0:
        reports.mark_outdated(site, allocation)
        return
    try:
        sync(site, allocation, timeout=TIMEOUT)
        window.seconds_left -= time.monotonic() - started
    except Exception as error:
        windows[site.name] = Window(time.monotonic() + WINDOW, 0)
        message = "Allocation %s is left to federation_sync, since site %s failed: %s"
        logger.warning(message, allocation, site.name, error)
