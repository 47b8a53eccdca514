"""Only an approval opens what has ended or is shut, whatever statuses come between."""

import pytest
from coldfront.core.allocation.models import AllocationStatusChoice
from coldfront.core.allocation.tasks import update_statuses
from django.utils import timezone
from world import GPU, GPUS, badge, command, day, set_status, sync

DECISIONS = ["Active", "Expired", "Revoked", "Denied", "New"]


def paperwork():
    """All of ColdFront's other statuses, and one of a centre's own."""
    AllocationStatusChoice.objects.get_or_create(name="On hold")
    others = AllocationStatusChoice.objects.exclude(name__in=DECISIONS)
    return list(others.values_list("name", flat=True))


def has_ended(world, allocation):
    until = world.group(allocation)["spec"].get("term", {}).get("until", "never")
    return until <= f"{timezone.now():%FT%TZ}"


def is_suspended(world, allocation):
    return world.group(allocation)["spec"].get("suspended", False)


@pytest.mark.parametrize("synced", [True, False], ids=["synced", "between two syncs"])
def test_only_an_approval_reopens_a_term_that_was_expired_early(world, synced):
    allocation = world.approved()
    world.submit(allocation, "update", "Expired")
    if synced:
        sync()
    world.invoice(allocation, "Payment Requested")
    sync()
    assert has_ended(world, allocation)
    assert badge(world.page(allocation)) == "Ended"

    for status in paperwork():
        world.submit(allocation, "update", status, end_date=day(500))
        assert sync() == "", status
    assert world.may("member", allocation, "get")

    world.reopen(allocation)
    world.reaches(allocation, "Open", "InTerm")


@pytest.mark.parametrize("first", ["Renewal Requested", "Expired", "Paid"])
def test_only_an_approval_lets_people_back_in(world, first):
    revoked, unseen = world.approved(), world.approved()
    world.submit(revoked, "update", "Revoked")
    # ColdFront sends no signal for this, so no sync sees it.
    world.submit(unseen, "update", "New")
    for allocation in (revoked, unseen):
        world.submit(allocation, "update", first)
    sync()
    for allocation in (revoked, unseen):
        assert is_suspended(world, allocation)
        assert has_ended(world, allocation)

    for status in paperwork():
        world.submit(revoked, "update", status, end_date=day(500))
        assert sync() == "", status
    world.submit(revoked, "update", "Unpaid", end_date=day(-2))
    update_statuses()
    assert sync() == ""

    world.reopen(revoked)
    world.reaches(revoked, "Provisioned")


def test_a_renewal_that_was_never_approved_gets_no_group(world):
    never, renewed = world.request(), world.request()
    world.submit(never, "update", "Renewal Requested")
    # As if it had been approved before the plugin was installed.
    set_status(renewed, "Active")
    world.submit(renewed, "update", end_date=day(30))
    world.renew(renewed)

    sync()
    assert [g["metadata"]["name"] for g in world.groups()] == [world.namespace(renewed)]
    assert "has not been told" not in world.page(never)


def test_a_term_that_ran_out_needs_an_approved_extension_and_not_just_a_date(world):
    allocation = world.approved()
    world.submit(allocation, "update", "Paid", start_date=day(-9), end_date=day(-2))
    sync()
    world.submit(allocation, "update", "Payment Requested", end_date=day(100))
    sync()
    assert has_ended(world, allocation)

    world.extend(allocation, 30)
    world.reaches(allocation, "Open", "InTerm")


def test_archiving_a_project_expires_all_its_allocations(start):
    world = start(budget={GPU: 4}, reclaimAfter="1m")
    renewing, billed, active, revoked = (
        world.approved("Archived", {GPUS: "1"}) for _ in range(4)
    )
    world.submit(renewing, "update", end_date=day(30))
    world.renew(renewing)
    world.invoice(billed, "Payment Pending")
    world.submit(revoked, "update", "Revoked")
    world.submit(revoked, "update", "Paid")

    world.post("project-archive", renewing.project.pk)
    for allocation in (renewing, billed, active):
        assert has_ended(world, allocation)
        assert world.may("member", allocation, "get")
    assert is_suspended(world, revoked)
    world.approved("Takes all the hardware", {GPUS: "4"})

    assert sync() == ""
    assert badge(world.page(renewing)) == "Ended"
    assert "project is archived" in world.page(renewing)
    assert "would delete" in command("federation_delete", renewing.pk).out

    # ColdFront still offers the renewal, and a new request, for approval.
    late = world.request("Archived")
    for allocation in (renewing, late):
        world.submit(allocation, "approve")
    assert has_ended(world, renewing)
    assert len(world.groups()) == 5
    assert "project is archived" in world.page(late)
