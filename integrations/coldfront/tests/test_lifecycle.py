"""An allocation from its approval to its deletion, through ColdFront's own pages."""

import html
import os
import re
import subprocess
from datetime import datetime, timedelta
from urllib.parse import unquote

import data
import yaml
from cluster import eventually
from coldfront.core.allocation.tasks import update_statuses
from django.utils import timezone
from kubernetes import client
from world import (
    CORE_HOURS,
    CPUS,
    GPU,
    GPU_HOURS,
    GPUS,
    badge,
    command,
    set_status,
    sync,
    text_of,
)


def test_an_approval_gives_the_users_a_namespace_and_a_way_in(world):
    attributes = {
        CPUS: "0.5",
        "Kubernetes Memory (GiB)": "64",
        "Kubernetes Storage (GiB)": "100",
        GPU_HOURS: "500",
    }
    allocation = world.request("Protein folding", attributes)
    sync()
    assert world.groups() == []

    world.submit(allocation, "approve")
    group = world.reaches(allocation, "Provisioned")
    name = f"{world.federation}-{allocation.pk}-protein-folding"
    assert group["metadata"]["name"] == name
    assert group["status"]["quota"]["requests.cpu"] == "500m"
    assert group["status"]["quota"]["requests.memory"] == "64Gi"
    assert group["status"]["quota"]["requests.storage"] == "100Gi"
    assert group["spec"]["term"]["hours"] == {GPU: "500"}
    until = timezone.localtime(datetime.fromisoformat(group["spec"]["term"]["until"]))
    assert (until.date(), until.hour) == (allocation.end_date + timedelta(1), 0)
    assert "kubeconfigSecret" not in group["status"]

    roles = ("create", "roles", "rbac.authorization.k8s.io")
    eventually(lambda: world.may("member", allocation))
    eventually(lambda: world.may("pi", allocation, *roles))
    assert not world.may("member", allocation, *roles)
    assert not world.may("admin", allocation)

    assert sync() == ""
    world.browser.force_login(data.user("member"))
    page = world.page(allocation)
    assert badge(page) == "Ready"
    link = re.search('href="data:application/yaml,([^"]*)"', page)[1]
    offered = yaml.safe_load(unquote(html.unescape(link)))
    program = [os.environ["FEDERATION_CONTROLLER"], "kubeconfig", name, "--login"]
    program += ["--kubeconfig", world.options["kubeconfig"]]
    printed = yaml.safe_load(subprocess.check_output(program))
    assert offered["users"] == printed["users"]
    assert offered["clusters"] == printed["clusters"]
    assert offered["contexts"][0] in printed["contexts"]


def test_people_only_look_unless_the_site_allows_more(start):
    world = start(groupDefaults={})
    allocation = world.approved()
    eventually(lambda: world.may("pi", allocation, "get"))
    assert not world.may("pi", allocation)
    assert "Users can only look" in world.panel(allocation)


def test_the_group_follows_its_users_and_approved_changes(world):
    allocation = world.approved()
    name = world.namespace(allocation)
    data.join(allocation.project, "newcomer")
    allocation.add_user(data.user("newcomer"))
    eventually(lambda: world.may("newcomer", allocation))
    allocation.remove_user(data.user("newcomer"))
    eventually(lambda: not world.may("newcomer", allocation))
    assert world.may("member", allocation)

    until = world.group(allocation)["spec"]["term"]["until"]
    more = {"end_date_extension": "30 days", "attributeform-0-new_value": "8"}
    world.change(allocation, **more)
    group = world.reaches(allocation, "Provisioned")
    assert group["status"]["quota"]["requests.cpu"] == "8"
    assert group["spec"]["term"]["until"] > until

    allocation.project.title = "Another title"
    allocation.project.save()
    member = data.user("member")
    member.is_active = False
    member.save()
    assert sync() == f"north: update {name}: members\n"
    assert list(world.members(allocation)) == ["oidc:pi"]


def test_a_later_start_books_the_hardware_until_it_is_revoked(start):
    world = start(budget={GPU: 4}, reclaimAfter="1m")
    booked = world.request("Course", {GPUS: "4"})
    world.submit(booked, "approve", start_date=timezone.localdate() + timedelta(30))
    group = world.reaches(booked, "Provisioned")
    assert group["status"]["booking"]["quota"][f"requests.{GPU}"] == "4"

    waiting = world.request("Latecomer", {GPUS: "1"})
    world.submit(waiting, "approve")
    world.reaches(waiting, "BudgetExceeded")
    assert f"allocation {waiting.pk} waits: BudgetExceeded" in sync()
    assert badge(world.page(booked)) == "Booked"
    page = world.page(waiting)
    assert badge(page) == "Waiting"
    assert "Free at the site for that time: Kubernetes GPUs: 0" in page
    assert "Download the kubeconfig" not in page

    world.submit(booked, "update", "Revoked")
    world.reaches(waiting, "Provisioned")
    assert sync() == ""
    assert badge(world.page(waiting)) == "Ready"


def test_a_revocation_shuts_people_out_and_keeps_their_data(world):
    allocation = world.approved()
    name = world.namespace(allocation)
    world.core.create_namespaced_config_map(name, {"metadata": {"name": "results"}})
    eventually(lambda: world.may("pi", allocation, "get"))

    world.submit(allocation, "update", "Revoked")
    world.reaches(allocation, "Suspended")
    world.reaches(allocation, "Ended", "InTerm")
    eventually(lambda: not world.may("pi", allocation, "get"))
    assert sync() == ""
    assert badge(world.page(allocation)) == "Suspended"

    world.submit(allocation, "update", "Active")
    world.reaches(allocation, "Open", "InTerm")
    eventually(lambda: world.may("pi", allocation))
    assert world.core.read_namespaced_config_map("results", name)


def test_a_revocation_shuts_out_an_account_that_a_manager_has_bound(world):
    allocation = world.approved()
    name = world.namespace(allocation)
    binding = {
        "metadata": {"name": "robot"},
        "roleRef": {"kind": "ClusterRole", "name": "federation-group-edit"},
        "subjects": [{"kind": "ServiceAccount", "name": "robot", "namespace": name}],
    }
    roles = client.RbacAuthorizationV1Api(world.admin())
    as_manager = {"Impersonate-User": "oidc:pi"}
    eventually(lambda: world.may("pi", allocation))
    roles.create_namespaced_role_binding(name, binding, _headers=as_manager)

    def robot_may():
        return world.may("robot", allocation, prefix=f"system:serviceaccount:{name}:")

    eventually(robot_may)
    world.submit(allocation, "update", "Revoked")
    sync()
    (subject,) = roles.read_namespaced_role_binding("robot", name).subjects
    assert subject.kind != "ServiceAccount"
    eventually(lambda: not robot_may())
    world.reopen(allocation)
    eventually(robot_may)


def test_after_expiry_the_page_has_the_hours_and_members_can_still_get_in(world):
    # So many cores that a second of them shows in two decimal places.
    attributes = {CPUS: "36000", CORE_HOURS: "9000000"}
    allocation = world.approved("Protein folding", attributes)
    world.run(allocation, "job", {"cpu": "36000"})

    allocation.end_date = allocation.start_date = timezone.localdate() - timedelta(2)
    allocation.save()
    update_statuses()
    sync()
    group = world.reaches(allocation, "Ended", "InTerm")
    world.stop(allocation, "job")
    assert group["status"]["quota"]["pods"] == "0"
    assert world.may("member", allocation, "get")

    sync()
    hours = world.group(allocation)["status"]["hoursUsed"]["cpu"]
    assert hours > 0
    page = world.page(allocation)
    assert badge(page) == "Ended"
    assert f'data-used="{round(float(hours), 2)}"' in page
    assert f"{CORE_HOURS}: {int(hours):,}" in text_of(page)

    allocation.project.remove_user(data.user("member"))
    eventually(lambda: not world.may("member", allocation, "get"))


def test_only_the_command_deletes_and_only_what_is_over(world):
    allocation, other = world.approved(), world.approved()
    name, pk = world.namespace(allocation), allocation.pk
    for status in ("Active", "Renewal Requested", "Payment Pending"):
        set_status(allocation, status)
        run = command("federation_delete", pk, "--yes")
        assert not run.ok
        assert f"is {status}" in run.err

    set_status(allocation, "Expired")
    assert f"would delete {name}" in command("federation_delete", pk).out
    assert "deletionTimestamp" not in world.group(allocation)["metadata"]

    eventually(lambda: command("federation_delete", pk, "--yes").ok)
    eventually(lambda: len(world.groups()) == 1)
    assert sync() == ""
    assert "Its namespace was deleted" in world.panel(allocation)

    pk = other.pk
    other.project.delete()
    sync()
    world.reaches(other, "Suspended")
    world.reaches(other, "Ended", "InTerm")
    assert sync() == ""
    namespace = world.namespace(other)
    assert world.core.read_namespace(namespace).status.phase == "Active"
    eventually(lambda: command("federation_delete", pk, "--yes").ok)
    eventually(lambda: world.core.read_namespace(namespace).status.phase != "Active")
