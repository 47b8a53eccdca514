"""Hours and service units: what is given, what is used, and ColdFront's gauges."""

import re

import pytest
from cluster import eventually
from coldfront.core.allocation.models import (
    AllocationAttributeType,
    AllocationAttributeUsage,
)
from world import (
    CORE_HOURS,
    CPUS,
    GPU,
    GPU_HOURS,
    GPUS,
    UNITS,
    badge,
    command,
    day,
    sync,
)

# So many that a second of them is 10 hours.
MANY = "36000"


def gauges(allocation):
    found = AllocationAttributeUsage.objects.filter(
        allocation_attribute__allocation=allocation
    )
    return list(found.order_by("pk").values_list("value", flat=True))


def spend(world, allocation, requests, node="node"):
    """Runs a job until the hours or units have run out."""
    world.run(allocation, "job", requests, node)
    world.reaches(allocation, "HoursSpent", "InTerm")
    world.stop(allocation, "job")


def test_spent_hours_stay_spent_through_a_revocation_until_more_are_approved(world):
    attributes = {CPUS: MANY, CORE_HOURS: "5"}
    allocation = world.approved("Hungry", attributes, start_date=day(-30))
    counted_from = world.group(allocation)["spec"]["term"]["countFrom"]
    spend(world, allocation, {"cpu": MANY})

    world.submit(allocation, "update", "Revoked")
    world.reaches(allocation, "Suspended")
    world.reopen(allocation)
    group = world.reaches(allocation, "HoursSpent", "InTerm")
    assert group["spec"]["term"]["countFrom"] == counted_from
    assert f"{CORE_HOURS} is used up" in world.panel(allocation)
    assert gauges(allocation)[0] >= 5

    world.change(allocation, **{"attributeform-1-new_value": "9000000"})
    world.reaches(allocation, "Open", "InTerm")

    # A later start gives new hours, and the gauge follows the site down.
    world.submit(allocation, "update", start_date=day(3))
    sync()
    world.reaches(allocation, "NotStarted", "InTerm")
    sync()
    assert gauges(allocation) == [0]


def test_a_second_attribute_adds_its_hours_and_the_gauges_share_the_use(world):
    allocation = world.approved("Hungry", {CPUS: MANY, CORE_HOURS: "5"})
    spend(world, allocation, {"cpu": MANY})
    world.add_attribute(allocation, CORE_HOURS, "9000000")
    sync()
    world.reaches(allocation, "Open", "InTerm")
    assert "of 9,000,005" in world.panel(allocation)

    def agree():
        sync()
        used = world.group(allocation)["status"]["hoursUsed"]["cpu"]
        return gauges(allocation) == pytest.approx([5, used - 5], abs=0.01)

    eventually(agree)


def test_setup_says_that_it_makes_coldfronts_own_hours_changeable(world):
    types = AllocationAttributeType.objects.filter(name=GPU_HOURS)
    types.update(is_changeable=False)
    assert f"{GPU_HOURS} changeable" in command("federation_setup").out
    assert types.get().is_changeable
    assert command("federation_setup").out == ""


def test_units_need_the_sites_rates_and_hours_show_by_model_and_storage(start):
    world = start(budget={GPU: MANY})
    allocation = world.request("Billed", {GPUS: MANY, UNITS: "30"})
    world.submit(allocation, "approve")
    world.reaches(allocation, "InvalidQuota", "InTerm")
    assert f"no rates for this month, so it cannot count {UNITS}" in world.panel(
        allocation
    )

    world.lend(rates={"2020-01": {GPU: 1, f"{GPU}@H100": 3}})
    world.reaches(allocation, "Provisioned")
    node = {"name": world.federation, "labels": {f"{GPU}.product": "H100"}}
    world.core.create_node({"metadata": node})
    namespace = world.namespace(allocation)
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "scratch",
        "resources": {"requests": {"storage": f"{MANY}Gi"}},
    }
    volume = {"capacity": spec["resources"]["requests"], "hostPath": {"path": "/none"}}
    volume |= {key: spec[key] for key in ("accessModes", "storageClassName")}
    world.core.create_persistent_volume(
        {"metadata": {"name": namespace}, "spec": volume}
    )
    claim = {"metadata": {"name": "data"}, "spec": spec}
    world.core.create_namespaced_persistent_volume_claim(namespace, claim)
    read = world.core.read_namespaced_persistent_volume_claim
    eventually(lambda: read("data", namespace).status.phase == "Bound")
    spend(world, allocation, {GPU: MANY}, node["name"])

    def recorded():
        panel = world.panel(allocation)
        return "of which H100" in panel and "of which scratch" in panel and panel

    panel = eventually(recorded)
    hours = r"([\d,.]+ [\d,.]+)"
    assert re.search(rf"GPUs {hours} of which H100 \1", panel), panel
    assert re.search(rf"Storage \(GiB\) {hours} of which scratch \1", panel), panel
    assert f"{UNITS} is used up" in panel
    assert badge(world.page(allocation)) == "Used up"
    assert gauges(allocation)[0] >= 30
    world.core.delete_node(node["name"])
