"""The page and the sync say that a change is in force only when it is."""

import os
import signal
from contextlib import contextmanager
from datetime import timedelta

import pytest
from cluster import eventually, required
from coldfront.core.allocation.models import Allocation
from django.utils import timezone
from world import badge, command, sync

from coldfront_federation.management.commands import federation_sync

NOT_APPLIED = "has not applied"


@contextmanager
def controller_down():
    pid = int(required("SITE_CONTROLLER_PID"))
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def impatient_sync(*arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(federation_sync, "PATIENCE", 0)
        return command("federation_sync", *arguments)


def test_while_the_controller_is_down_nothing_is_said_to_be_applied(world):
    left, revoked, deleted, untouched = everything = [
        world.approved() for _ in range(4)
    ]
    eventually(lambda: all(world.may("member", a) for a in everything))
    sync()

    with controller_down():
        world.remove_member(left)
        world.submit(revoked, "update", "Revoked")
        Allocation.objects.filter(pk=deleted.pk).delete()
        # The later runs have nothing left to write.
        runs = [impatient_sync(), impatient_sync(), impatient_sync("--dry-run")]
        pages = [world.page(allocation) for allocation in (left, revoked, untouched)]
        assert all(world.may("member", allocation) for allocation in everything)

    assert [badge(page) for page in pages] == ["Not applied", "Not applied", "Ready"]
    assert [NOT_APPLIED in page for page in pages] == [True, True, False]
    for run in runs:
        assert not run.ok
        for allocation in (left, revoked, deleted):
            assert f"allocation {allocation.pk}: The site {NOT_APPLIED}" in run.err
        assert f"allocation {untouched.pk}:" not in run.err

    sync()
    assert [badge(world.page(a)) for a in (left, revoked)] == ["Ready", "Suspended"]
    eventually(lambda: not any(world.may("member", a) for a in everything[:3]))


def test_an_end_that_passes_while_the_controller_is_down_is_not_applied(
    world, monkeypatch
):
    allocation = world.approved()
    # To the plugin the end has passed, and the controller has said nothing of it.
    later = timezone.now() + timedelta(days=400)
    with monkeypatch.context() as patch:
        patch.setattr(timezone, "now", lambda: later)
        run = impatient_sync()
    assert not run.ok
    assert f"The site {NOT_APPLIED}" in run.err
    assert badge(world.page(allocation)) == "Not applied"


def test_a_revocation_is_not_applied_in_a_namespace_that_the_site_took_back(world):
    allocation = world.approved()
    name = world.namespace(allocation)
    keys = ["app.kubernetes.io/managed-by", "slateci.io/cluster", "slateci.io/group"]
    world.core.patch_namespace(name, {"metadata": {"labels": dict.fromkeys(keys)}})
    world.reaches(allocation, "NameTaken")

    world.submit(allocation, "update", "Revoked")
    world.reaches(allocation, "NameTaken")
    assert world.may("member", allocation)
    assert NOT_APPLIED in impatient_sync().err
    assert badge(world.page(allocation)) == "Not applied"
    world.core.delete_namespace(name)


def test_a_change_with_no_signal_is_not_confirmed_until_the_next_sync(world):
    allocation = world.approved()
    sync()
    world.submit(allocation, "update", "New")
    assert badge(world.page(allocation)) == "Not confirmed"
    sync()
    assert badge(world.page(allocation)) == "Suspended"
