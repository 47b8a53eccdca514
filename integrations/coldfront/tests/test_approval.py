"""The dates that an admin approves are the ones that are booked."""

import data
from coldfront.core.resource.models import Resource, ResourceType
from django.urls import reverse
from django.utils.formats import date_format
from world import GPU, GPUS, badge, command, day, sync

DEFAULT = 365


def test_approve_books_the_week_that_was_typed_and_not_a_year(start):
    world = start(budget={GPU: 4}, reclaimAfter="1m")
    course = world.approved("Course", {GPUS: "4"}, start_date=day(60), end_date=day(66))
    assert (course.start_date, course.end_date) == (day(60), day(66))
    first, last = date_format(day(60)), date_format(day(66))
    panel = world.panel(course)
    assert f"Booked from {first} until the end of {last}." in panel
    assert f"{GPUS}: 4" in panel
    world.approved("The week after", {GPUS: "4"}, start_date=day(67), end_date=day(73))


def test_a_new_request_keeps_its_end_under_either_button(world):
    on_page, in_list = world.request(), world.request()
    for allocation in (on_page, in_list):
        world.submit(allocation, "update", end_date=day(7))
    world.submit(on_page, "approve")
    world.press(reverse("allocation-request-list"), "auto-approve")
    in_list.refresh_from_db()
    assert [on_page.end_date, in_list.end_date] == [day(7), day(7)]
    assert world.approved().end_date == day(DEFAULT)


def test_a_renewal_gets_the_default_unless_its_end_was_changed(world):
    untouched, extended, typed, saved = renewals = [
        world.approved(end_date=day(10)) for _ in range(4)
    ]
    for allocation in renewals:
        world.renew(allocation)
    world.extend(extended, 30)
    world.submit(saved, "update", end_date=day(50))
    world.submit(typed, "approve", end_date=day(40))
    for allocation in (untouched, extended, saved):
        world.submit(allocation, "approve")
    ends = [allocation.end_date for allocation in renewals]
    assert ends == [day(DEFAULT), day(DEFAULT), day(40), day(50)]


def test_other_resources_are_approved_as_coldfront_does_it(world):
    kind = ResourceType.objects.get(name="Cluster")
    Resource.objects.create(name="Slurm", resource_type=kind)
    allocation = data.request("Elsewhere", "Slurm", {})
    world.submit(allocation, "approve", end_date=day(7))
    assert allocation.end_date == day(DEFAULT)
    assert "Kubernetes at" not in world.page(allocation)


def test_a_denied_renewal_runs_to_its_end_until_it_is_revoked(world):
    allocation = world.approved(end_date=day(20))
    spec = world.group(allocation)["spec"]
    world.renew(allocation)
    assert "After Deny it still runs" in world.panel(allocation, "admin")
    world.submit(allocation, "deny")
    panel = world.panel(allocation)
    assert world.group(allocation)["spec"] == spec
    assert f"In force until the end of {date_format(day(20))}." in panel
    assert "shut it at once with the status Revoked" in panel
    assert "is not over" in command("federation_delete", allocation.pk, "--yes").err

    world.submit(allocation, "update", "Revoked")
    world.reaches(allocation, "Suspended")
    world.submit(allocation, "update", "Renewal Requested")
    world.submit(allocation, "deny")
    assert sync() == ""
    assert badge(world.page(allocation)) == "Suspended"
