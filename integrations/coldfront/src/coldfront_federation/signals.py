"""Syncs an allocation as soon as ColdFront changes it. The command does the rest."""

import logging
import time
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
# An approval sends a signal for each user, and must not wait for a timeout in each.
PAUSE = 30.0
paused_until: dict[str, float] = {}


@receiver(signals.allocation_activate)
@receiver(signals.allocation_disable)
@receiver(signals.allocation_change_approved)
@receiver(signals.allocation_attribute_changed)
def allocation_changed(allocation_pk: int, **_: Any) -> None:
    _after_commit(wait=2, pk=allocation_pk)


@receiver(signals.allocation_activate_user)
@receiver(signals.allocation_remove_user)
def user_changed(allocation_user_pk: int, **_: Any) -> None:
    _after_commit(wait=0, allocationuser=allocation_user_pk)


@receiver(project_remove_user)
def user_left_project(project_user_pk: int, **_: Any) -> None:
    _after_commit(wait=0, project__projectuser=project_user_pk)


@receiver(project_archive)
def project_archived(project_obj: Any, **_: Any) -> None:
    _after_commit(wait=0, project=project_obj.pk)


def _after_commit(wait: float, **lookup: int) -> None:
    def run() -> None:
        for site in sites():
            found = Allocation.objects.filter(
                resources__name__in=site.resources, **lookup
            )
            for pk in set(found.values_list("pk", flat=True)):
                _sync_unless_paused(site, pk, wait)

    transaction.on_commit(run, robust=True)


def _sync_unless_paused(site: Site, allocation: int, wait: float) -> None:
    if time.monotonic() < paused_until.get(site.name, 0):
        reports.mark_outdated(site, allocation)
        return
    try:
        sync(site, allocation, timeout=TIMEOUT, wait=wait)
    except Exception as error:
        paused_until[site.name] = time.monotonic() + PAUSE
        logger.warning(
            "Allocation %s is left to federation_sync, since site %s failed: %s",
            allocation,
            site.name,
            error,
        )
