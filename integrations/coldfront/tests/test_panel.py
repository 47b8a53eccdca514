"""The page says what is in force, then what waits, in a PI's words."""

from datetime import UTC, datetime, time

import data
from cluster import eventually
from django.contrib.auth.models import User
from django.urls import reverse
from django.utils import timezone
from django.utils.formats import date_format
from world import CPUS, GPU, GPUS, badge, day


def end_of(days):
    return f"the end of {date_format(day(days))}"


def assert_in_order(text, *parts):
    places = [text.find(part) for part in parts]
    assert -1 not in places and places == sorted(places), text


def test_an_extension_or_a_renewal_that_collides_shows_the_old_end_first(start):
    # In that zone, a midnight of ColdFront's is a time of day.
    world = start(budget={GPU: 8}, reclaimAfter="1m", timeZone="Asia/Kolkata")
    extended, renewed = (
        world.approved("Running", {GPUS: "4"}, end_date=day(10)) for _ in range(2)
    )
    world.approved("Course", {GPUS: "7"}, start_date=day(20), end_date=day(26))
    world.extend(extended, 30)
    world.renew(renewed)
    world.submit(renewed, "approve")
    for allocation, asked in [(extended, 40), (renewed, 365)]:
        world.reaches(allocation, "BudgetExceeded")
        assert_in_order(
            world.panel(allocation),
            "Change waits",
            f"In force until {end_of(10)}.",
            f"The new dates wait for room: {GPUS}: 4 until {end_of(asked)}.",
            f"Free at the site for that time: {GPUS}: 1.",
            "use Request Change",
        )


def test_a_booking_that_collides_is_told_when_it_would_fit(start):
    world = start(budget={GPU: 4}, reclaimAfter="1m", timeZone="America/New_York")
    first = world.approved("Course", {GPUS: "4"}, start_date=day(20), end_date=day(26))
    second = world.request("Workshop", {GPUS: "2"})
    world.submit(second, "approve", start_date=day(25), end_date=day(28))
    world.reaches(second, "BudgetExceeded")
    assert_in_order(
        world.panel(second),
        "there is no namespace",
        f"{GPUS}: 2 from {date_format(day(25))} until {end_of(28)}.",
        f"would fit from {date_format(day(27))}.",
    )
    assert f"until {end_of(26)}." in world.panel(first)


def test_what_the_site_takes_back_and_the_notice_show_also_after_a_revocation(start):
    world = start(budget={GPU: 4}, reclaimAfter="3h")
    allocation = world.approved("Training", {GPUS: "4"})
    world.run(allocation, "job", {GPU: "4"})

    def deadline_of_notice(grant):
        notice = world.group(allocation)["status"].get("notice", {})
        found = notice.get(f"requests.{GPU}") or notice.get(GPU, {})
        return found.get("grant") == grant and found["deadline"]

    world.lend(budget={GPU: 2})
    deadline = eventually(lambda: deadline_of_notice("2"))
    local = timezone.localtime(datetime.fromisoformat(deadline))
    notice = f"at {local:%H:%M %Z} the site stops the jobs that do not fit in {GPUS}"
    panel = world.panel(allocation)
    assert_in_order(panel, "Reduced", f"{GPUS}: 2", notice, f"gets {GPUS}: 4 again")

    world.submit(allocation, "update", "Revoked")
    world.reaches(allocation, "Suspended")
    assert_in_order(world.panel(allocation), "Nobody can log in", notice)
    world.stop(allocation, "job")


def test_the_sites_own_limits_and_closures_are_named(start):
    world = start(timeZone="America/New_York")
    allocation = world.approved("Limited", {CPUS: "64"})
    limits = {"quota": {"cpu": 8}, "term": {"until": str(day(30))}}
    world.lend(groups={world.namespace(allocation): limits})
    eventually(lambda: world.group(allocation)["status"]["until"] == str(day(30)))
    eventually(lambda: "the site's own limit beats" in world.panel(allocation))
    assert_in_order(
        world.panel(allocation),
        f"In force until {end_of(30)}.",
        f"{CPUS}: 8",
        "ends it before its End Date",
        f"{CPUS} is 64 here",
    )

    opens = datetime.combine(day(2), time(9), timezone.get_default_timezone())
    closure = {"until": f"{opens.astimezone(UTC):%FT%TZ}", "reason": "<b>Power work"}
    world.lend(term={"closed": [closure]})
    world.reaches(allocation, "Closed", "InTerm")
    when = f"{date_format(day(2))} at 09:00 {opens:%Z}"
    assert f"closed its hardware until {when} (<b>Power work)." in world.panel(
        allocation
    )


def test_a_manager_who_is_not_on_the_allocation_is_told_how_to_get_in(world):
    allocation = world.approved()
    data.join(allocation.project, "deputy", "Manager")
    # Add Users would not let in a manager whose account is closed.
    data.join(allocation.project, "retired", "Manager")
    User.objects.filter(username="retired").update(is_active=False)
    assert "not among them: deputy. Add Users" in world.panel(allocation, "deputy")
    with world.as_user("deputy"):
        url = reverse("allocation-add-users", args=[allocation.pk])
        world.press(url, **{"userform-0-selected": True})
    eventually(lambda: world.may("deputy", allocation))
    assert "not among them" not in world.panel(allocation, "deputy")


def test_a_status_that_gives_no_namespace_says_what_would(world):
    allocation = world.request()
    assert "when an admin approves it" in world.panel(allocation)
    world.submit(allocation, "update", "Approved")
    assert_in_order(world.panel(allocation), "is Approved", "sets the status to Active")
    assert badge(world.page(allocation)) == "No namespace"
    assert world.groups() == []


def test_a_namespace_that_the_site_deleted_is_not_passed_off_as_the_old_one(world):
    running, revoked = world.approved(), world.approved()
    world.submit(revoked, "update", "Revoked")
    world.reaches(revoked, "Suspended")
    assert "deleted" not in world.panel(running)
    for allocation in (running, revoked):
        world.core.delete_namespace(world.namespace(allocation))
    eventually(lambda: "data from before that is gone" in world.panel(running))
    eventually(lambda: "was deleted, with its data" in world.panel(revoked))
    assert "data is kept" not in world.panel(revoked)
