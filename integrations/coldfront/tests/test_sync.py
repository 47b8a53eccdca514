"""What the sync promises when things go wrong, overlap or are many."""

import socket

import data
import pytest
import yaml
from cluster import API, eventually
from coldfront.core.allocation.models import (
    Allocation,
    AllocationAttribute,
    AllocationAttributeUsage,
    AllocationUser,
)
from coldfront.core.resource.models import Resource
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from world import CPUS, badge, command, set_attribute, set_status, sync

from coldfront_federation import signals
from coldfront_federation.api import ALLOCATION_LABEL, SITE_LABEL
from coldfront_federation.models import Report


def active(world, *arguments):
    """Approved, and not yet at the site."""
    allocation = world.request(*arguments)
    set_status(allocation, "Active")
    return allocation


def test_a_dry_run_says_what_would_change_and_changes_nothing(world):
    old, new = world.approved(), active(world)
    set_status(old, "Revoked")
    reports = list(Report.objects.values())

    said = sync("--dry-run")
    assert [group["spec"].get("suspended") for group in world.groups()] == [None]
    assert list(Report.objects.values()) == reports
    assert sync() == said.replace("would ", "")
    assert f"would create {world.namespace(new)}" in said


def test_what_is_not_the_plugins_is_left_alone(world):
    taken, squatted, ours = active(world), active(world), world.approved()
    names = [f"{world.federation}-{a.pk}-protein-folding" for a in (taken, squatted)]
    world.add_group(names[0])
    world.core.create_namespace({"metadata": {"name": names[1]}})
    labels = {SITE_LABEL: "another-coldfront", ALLOCATION_LABEL: "999999"}
    world.add_group(f"{world.federation}-theirs", labels)
    world.objects.patch_namespaced_custom_object(
        *API,
        world.federation,
        "clusternss",
        world.namespace(ours),
        {"spec": {"credentialsRevision": 3, "quota": {"cpu": "99"}}},
    )

    assert not command("federation_sync").ok
    world.reaches(squatted, "NameTaken")
    assert "did not make it" in command("federation_sync").err
    assert "did not make it" in world.page(taken)
    assert "Download the kubeconfig" not in world.page(squatted)
    assert not world.may("pi", squatted)
    for group in world.groups(f"{SITE_LABEL}!=north"):
        assert group["spec"].keys() <= {"quota", "Namespace", "Organization"}
    group = world.group(ours)
    assert group["spec"]["quota"] == {"cpu": "4"}
    assert group["spec"]["credentialsRevision"] == 3
    assert group["metadata"]["finalizers"]
    world.core.delete_namespace(names[1])


def test_a_bad_allocation_stops_neither_the_others_nor_a_removal(world):
    bad, revoked = world.approved(), world.approved()
    never, good = active(world, "<script>title", {CPUS: "lots"}), active(world)
    for allocation in (bad, revoked):
        set_attribute(allocation, CPUS, "<script>value")
    bad.allocationuser_set.filter(user__username="member").delete()
    set_status(revoked, "Revoked")

    run = command("federation_sync")
    assert not run.ok
    assert f'allocation {never.pk}: {CPUS} is "lots"' in run.err
    assert len(world.groups()) == 3
    assert world.group(good)
    assert world.group(revoked)["spec"]["suspended"]
    assert world.group(bad)["spec"]["quota"] == {"cpu": "4"}
    assert list(world.members(bad)) == ["oidc:pi"]
    assert "is &quot;&lt;script&gt;value&quot;" in world.page(bad)
    assert "is &quot;lots&quot;" in world.page(never)
    assert "<script>value" not in world.page(bad)
    assert "<script>title" not in world.page(never)


def test_a_change_that_the_site_refuses_does_not_keep_a_removed_user_in(world):
    allocation = world.approved()
    world.options["quota"] = {CPUS: ("cpu", "cores")}
    allocation.remove_user(data.user("member"))
    assert list(world.members(allocation)) == ["oidc:pi"]
    assert "The site refused it" in world.page(allocation)
    assert badge(world.page(allocation)) == "Not applied"


@pytest.mark.parametrize("listening", [False, True], ids=["refusing", "silent"])
def test_a_site_that_is_down_breaks_nothing_and_is_caught_up(
    world, wire, monkeypatch, listening
):
    old, new = world.approved(), world.request()
    path = world.options["kubeconfig"]
    working = path.read_text()
    monkeypatch.setattr(signals, "TIMEOUT", 0.2)
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if listening:
            dead.listen()
        config = yaml.safe_load(working)
        server = f"https://127.0.0.1:{dead.getsockname()[1]}"
        config["clusters"][0]["cluster"]["server"] = server
        path.write_text(yaml.safe_dump(config))
        wire.methods.clear()

        world.submit(new, "approve")
        world.submit(old, "update", "Revoked")
        assert "has not been told" in world.page(new)
        assert "may not have reached" in world.page(old)
        assert badge(world.page(old)) == "Not confirmed"
        assert wire.methods == ["GET"]

    path.write_text(working)
    sync()
    world.reaches(new, "Provisioned")
    world.reaches(old, "Suspended")
    assert "may not have reached" not in world.page(old)


def test_signals_leave_a_slow_site_to_the_command(world, wire, monkeypatch):
    monkeypatch.setattr(signals, "ALLOWANCE", 1e-9)
    allocation = world.approved()
    wire.methods.clear()
    allocation.remove_user(data.user("member"))
    assert wire.methods == []
    assert "may not have reached" in world.page(allocation)
    sync()
    assert list(world.members(allocation)) == ["oidc:pi"]


def test_a_site_that_fails_does_not_hold_up_the_next(start):
    north, south = start("north"), start("south")
    kept, lent = north.approved(), active(south)
    Resource.objects.filter(name="Kubernetes at north").update(name="Renamed")

    run = command("federation_sync")
    assert not run.ok
    assert "lacks the resources ['Kubernetes at north']" in run.err
    assert "suspended" not in north.group(kept)["spec"]
    assert south.group(lent)
    assert len(north.groups()) == len(south.groups()) == 1


def test_a_change_that_is_rolled_back_never_reaches_the_site(world, wire):
    allocation = world.request()
    with transaction.atomic():
        world.submit(allocation, "approve")
        transaction.set_rollback(True)
    assert wire.methods == []


def test_a_slow_run_does_not_have_the_last_word(world, wire):
    allocation = active(world)

    def meanwhile(status):
        set_status(allocation, status)
        sync()

    # The other run finds no group to suspend, and then the slow one creates it.
    wire.before = lambda: meanwhile("Revoked")
    sync()
    assert world.reaches(allocation, "Suspended")

    # The other run finds nothing to change, and then the slow one resumes it.
    set_status(allocation, "Active")
    wire.before = lambda: meanwhile("Revoked")
    sync()
    assert world.reaches(allocation, "Suspended")

    # The other run writes first, so the slow one's write must not land at all.
    set_status(allocation, "Active")
    sync()
    set_status(allocation, "Revoked")

    def approved_and_expired():
        set_status(allocation, "Active")
        meanwhile("Expired")

    wire.before = approved_and_expired
    assert sync() == ""
    assert "suspended" not in world.reaches(allocation, "Ended", "InTerm")["spec"]


def test_two_runs_that_create_at_once_leave_one_open_group(world, wire):
    active(world)
    wire.before = sync
    assert sync() == ""
    assert len(world.groups()) == 1

    renamed = active(world)

    def rename():
        renamed.project.title = "Another title"
        renamed.project.save()
        sync()

    wire.before = rename
    sync()
    groups = world.groups(f"{ALLOCATION_LABEL}={renamed.pk}")
    assert sorted("suspended" in group["spec"] for group in groups) == [False, True]
    assert sync() == ""


@pytest.mark.slow
def test_a_thousand_allocations_in_line_cost_three_requests(start, wire):
    world = start(maxGroups=0)
    first = active(world, "One of many", {CPUS: "4", "Core Usage (Hours)": "100"})

    def cost_when_in_line():
        sync()
        eventually(lambda: all("status" in group for group in world.groups()), 300)
        sync()
        wire.methods.clear()
        with CaptureQueriesContext(connection) as queries:
            sync()
        return len(wire.methods), len(wire.writes), len(queries)

    alone = cost_when_in_line()
    copy(first, 999)
    many = cost_when_in_line()
    print(f"requests, writes and queries: {alone} for 1, {many} for 1,000")
    assert Report.objects.count() == len(world.groups()) == 1000
    assert alone[:2] == (2, 0)
    assert many == (3, 0, alone[2])


def copy(allocation, times):
    fields = {"project": allocation.project, "status": allocation.status}
    copies = Allocation.objects.bulk_create(Allocation(**fields) for _ in range(times))
    allocation.resources.get().allocation_set.add(*copies)
    for user in allocation.allocationuser_set.all():
        AllocationUser.objects.bulk_create(
            AllocationUser(allocation=c, user=user.user, status=user.status)
            for c in copies
        )
    for attribute in allocation.allocationattribute_set.all():
        kind = attribute.allocation_attribute_type
        added = AllocationAttribute.objects.bulk_create(
            AllocationAttribute(allocation=c, allocation_attribute_type=kind, value="4")
            for c in copies
        )
        if kind.has_usage:
            AllocationAttributeUsage.objects.bulk_create(
                AllocationAttributeUsage(allocation_attribute=a) for a in added
            )
