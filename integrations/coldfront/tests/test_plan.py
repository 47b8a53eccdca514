import itertools
import random
import re
from dataclasses import replace
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from coldfront_federation.conf import Site
from coldfront_federation.plan import Request, group_name, plan, removals_only
from coldfront_federation.standing import Standing, count_from, standing

PLAIN = Site("north", "north.yaml", ["Kubernetes"])
SITE = replace(PLAIN, user_prefix="oidc:", manager_access="Admin")
NOW = datetime(2035, 3, 1, 12, tzinfo=ZoneInfo("America/New_York"))
ACTIVE = Request(
    id=12,
    created=NOW - timedelta(days=90),
    title="Protein folding",
    standing=Standing.ACTIVE,
    start=date(2035, 1, 1),
    end=date(2035, 6, 30),
    attributes={
        "Kubernetes Memory (GiB)": ["64"],
        "Accelerator Usage (Hours)": ["500"],
    },
    users={"pi", "member"},
    managers={"pi"},
)
RUNNING = {
    "access": "None",
    "members": {"users": {"oidc:member": "Edit", "oidc:pi": "Admin"}},
    "quota": {"memory": "64Gi"},
    "term": {
        "from": "2035-01-01T05:00:00Z",
        "countFrom": "2035-01-01T05:00:00Z",
        "until": "2035-07-01T04:00:00Z",
        "hours": {"nvidia.com/gpu": "500"},
    },
}
BILLING = ["Payment Pending", "Payment Requested", "Payment Declined", "Paid", "Unpaid"]
STATUSES = ["Active", "Renewal Requested", "Expired", "Revoked", "Denied", "New"]


def planned(current, now=NOW, status="Active", history=("New", "Active"), **changes):
    changes["standing"] = standing(status, list(history), archived=False)
    return plan(SITE, replace(ACTIVE, **changes), current, now)


def test_a_term_runs_from_midnight_to_midnight_at_the_centre():
    assert planned(None).spec == RUNNING


@pytest.mark.parametrize("status", [*STATUSES[2:], *BILLING, "A centre's own"])
def test_only_an_approval_makes_a_group(status):
    assert planned(None, status=status).spec is None


@pytest.mark.parametrize("status", ["Renewal Requested", *BILLING, "A centre's own"])
def test_paperwork_does_not_shut_out_a_running_allocation(status):
    assert planned(RUNNING, status=status).spec == RUNNING


@pytest.mark.parametrize("status", BILLING)
def test_paperwork_neither_undoes_a_revocation_nor_lifts_the_end(status):
    revoked = planned(RUNNING, status="Revoked").spec
    assert planned(revoked, status=status).spec == revoked
    assert planned(RUNNING, status=status, start=None, end=None).spec == RUNNING


@pytest.mark.parametrize("status", ["Revoked", "Denied", "New"])
def test_a_withdrawn_allocation_is_suspended_and_ends_now(status):
    spec = planned(RUNNING, status=status, start=None, end=None).spec
    assert spec["suspended"]
    assert "members" not in spec
    assert spec["term"]["until"] == "2035-03-01T17:00:00Z"


def test_an_early_expiry_ends_the_term_and_keeps_the_members():
    spec = planned(RUNNING, status="Expired").spec
    assert spec["term"]["until"] == "2035-03-01T17:00:00Z"
    assert spec["members"] == RUNNING["members"]
    assert "suspended" not in spec


@pytest.mark.parametrize("decision", ["Expired", "Revoked", "Denied", "New"])
@pytest.mark.parametrize("synced", [True, False])
def test_no_two_statuses_but_an_approval_undo_a_decision(decision, synced):
    decided = planned(RUNNING, status=decision).spec
    for between, last in itertools.product([*STATUSES[1:], *BILLING], repeat=2):
        # Either the group or ColdFront's history is enough to show the decision.
        history = ["New", "Active", *([] if synced else [decision]), between]
        spec = planned(decided if synced else RUNNING, NOW, last, history).spec
        assert spec["term"] == decided["term"], (between, last)
        assert spec.get("suspended") or not decided.get("suspended"), (between, last)
        assert planned(spec, NOW, "Active", [*history, last]).spec == RUNNING


def test_a_renewal_request_with_no_dates_keeps_the_end():
    blank = {"start": None, "end": None}
    assert planned(RUNNING, status="Renewal Requested", **blank).spec == RUNNING


def test_an_extension_from_before_the_end_reopens_nothing():
    ended = planned(RUNNING, status="Expired").spec
    later = NOW + timedelta(days=2)
    for days, expected in [(-1, ended), (1, RUNNING)]:
        extended = NOW + timedelta(days)
        assert planned(ended, later, "Paid", extended=extended).spec == expected


def test_an_expiry_on_its_date_changes_nothing():
    later = NOW + timedelta(days=200)
    assert planned(RUNNING, later, status="Expired").spec == RUNNING


@pytest.mark.parametrize("value", ["lots", "", "-1", "64Gi", "1,5", "1e3", "٤", "nan"])
def test_a_mistyped_amount_stays_as_it_was_and_the_rest_follows(value):
    attributes = dict.fromkeys(ACTIVE.attributes, ["1", value])
    result = planned(RUNNING, attributes=attributes, users={"pi"})
    assert result.spec == RUNNING | {"members": {"users": {"oidc:pi": "Admin"}}}
    assert len(result.problems) == 2
    assert planned(None, attributes=attributes).spec is None


def test_attributes_of_one_name_add_up_exactly():
    attributes = {"Core Usage (Hours)": ["0.1", " 0.2"], SITE.units: ["9000", "1000"]}
    term = planned(None, attributes=attributes).spec["term"]
    assert (term["hours"], term["units"]) == ({"cpu": "0.3"}, "10000")
    mistyped = planned({"term": term}, attributes={SITE.units: ["9000", "more"]})
    assert mistyped.spec["term"]["units"] == "10000"


@pytest.mark.parametrize("later", ["Denied", "Renewal Requested", *BILLING])
def test_a_denied_renewal_runs_to_the_end_that_the_site_has(later):
    history = ["New", "Active", "Renewal Requested", "Denied"]
    for end in (None, date(2036, 1, 1)):
        assert (
            planned(RUNNING, NOW, later, history, start=None, end=end).spec == RUNNING
        )
    endless = RUNNING | {"term": {}}
    assert planned(endless, NOW, later, history).spec["term"]["until"] < "2035-03-02"
    assert planned(None, NOW, later, history).spec is None
    assert planned(RUNNING, NOW, "Revoked", history).spec["suspended"]


@pytest.mark.parametrize("before", [["New"], ["Active", "Revoked"], ["Active", "New"]])
def test_a_denied_renewal_of_what_was_shut_stays_shut(before):
    history = [*before, "Renewal Requested"]
    assert planned(RUNNING, NOW, "Denied", history).spec["suspended"]


@pytest.mark.parametrize(
    "story, first",
    [
        ("New:3 Active:5", 5),
        ("Active:1 Active:9", 9),
        ("Active:1 Paid:9", 9),
        ("Active:1 Revoked Active:9", 1),
        ("Active:1 Revoked Revoked:8 Revoked:9 Active:7", 1),
        ("Active:1 Revoked Active:9 Active:9 Active:10", 10),
        ("Active:9 Revoked Active:2", 2),
    ],
)
def test_only_a_start_that_is_moved_restarts_the_hours(story, first):
    steps = [step.partition(":") for step in story.split()]
    states = [(status, date(2035, 1, int(n)) if n else None) for status, _, n in steps]
    assert count_from(states) == date(2035, 1, first)


def test_an_end_before_the_start_keeps_the_old_dates():
    result = planned(RUNNING, end=date(2034, 1, 1))
    assert result.spec == RUNNING
    assert "before the start" in result.problems[0]


def test_the_first_and_last_dates_make_a_term():
    term = planned(None, start=date.min, end=date.max).spec["term"]
    assert "1970" < term["from"] < term["until"] < "9999"


def test_a_name_of_kubernetes_own_is_left_out():
    request = replace(ACTIVE, users={"system:admin", "pi"})
    result = plan(replace(SITE, user_prefix=""), request, None, NOW)
    assert result.spec["members"] == {"users": {"pi": "Admin"}}
    assert "system:admin" in result.problems[0]


def test_a_refused_change_still_removes_and_demotes():
    users = {"oidc:pi": "Edit", "oidc:new": "Edit"}
    wanted = {"members": {"users": users}, "quota": {"cpu": "9"}}
    left = {"members": {"users": {"oidc:pi": "Edit"}}}
    assert removals_only(wanted, RUNNING) == RUNNING | left


def test_after_any_history_a_later_sync_changes_nothing():
    chance = random.Random(28)
    days = [None, *(NOW.date() + timedelta(n) for n in (-90, -1, 0, 1, 90))]
    for _ in range(300):
        spec, now = None, NOW
        for _ in range(6):
            changes = {
                "status": chance.choice(STATUSES + BILLING[:1]),
                "start": chance.choice(days),
                "end": chance.choice(days),
                "users": set(chance.sample(["pi", "member"], chance.randrange(3))),
            }
            spec = planned(spec, now, **changes).spec
            now += timedelta(hours=chance.randrange(30))
            assert planned(spec, now, **changes).spec == spec, changes
            term = (spec or {}).get("term", {})
            assert term.get("from", "") < term.get("until", "9999")


def test_no_title_makes_an_invalid_name_or_that_of_another_allocation():
    pieces = [
        "1",
        "2",
        "12",
        "-",
        "--",
        " ",
        "_",
        ".",
        "/",
        "../",
        "\n",
        "\0",
        "İ",
        "ß",
    ]
    pieces += [
        "蛋白质",
        "🧬",
        "①",
        "\u202e",
        "kube-",
        "openshift",
        "default",
        "<b>",
        "A" * 70,
    ]
    chance = random.Random(28)
    for prefix in ["", "portal-", "p1", "p" * 55]:
        owners = {}
        for _ in range(5000):
            title = "".join(chance.choices(pieces, k=chance.randrange(5)))
            pk = chance.choice([1, 2, 11, 12, 21, 112, 1_000_000])
            tagged = chance.random() < 0.5
            name = group_name(prefix, replace(ACTIVE, id=pk, title=title), tagged)
            assert re.fullmatch("[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name), title
            assert name.startswith(prefix)
            assert not name.startswith(("kube-", "openshift", "default"))
            assert owners.setdefault(name, pk) == pk, title


def test_nobody_is_an_admin_unless_the_centre_says_so():
    members = plan(PLAIN, ACTIVE, None, NOW).spec["members"]
    assert members == {"users": {"member": "Edit", "pi": "Edit"}}
