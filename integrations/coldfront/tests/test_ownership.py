"""An id is not enough to make a group this database's."""

import io

import pytest
from cluster import eventually
from coldfront.core.allocation.models import Allocation
from django.core.management import call_command
from django.utils import timezone
from world import badge, command, set_status, sync

from coldfront_federation.api import ALLOCATION_LABEL, SITE_LABEL
from coldfront_federation.models import Report


@pytest.fixture
def backup(tmp_path):
    """Dumps the database, and returns a function that restores that dump."""

    def backup(name):
        path = str(tmp_path / f"{name}.json")
        # ColdFront makes a profile for each user that is loaded.
        call_command("dumpdata", exclude=["user.userprofile"], output=path, verbosity=0)

        def restore():
            call_command("flush", interactive=False, inhibit_post_migrate=True)
            call_command("loaddata", path, verbosity=0)

        return restore

    return backup


def namespace_on_page(world, allocation):
    """Waits for it, since the sync that follows an approval may not."""

    def probe():
        command("federation_sync")
        facts = Report.objects.get(allocation=allocation).facts
        return facts.get("made") and facts["namespace"]

    name = eventually(probe)
    assert f"<code>{name}</code>" in world.page(allocation)
    return name


def store_data(world, namespace):
    world.core.create_namespaced_config_map(namespace, {"metadata": {"name": "data"}})


def has_data(world, namespace):
    maps = world.core.list_namespaced_config_map(namespace).items
    return "data" in [found.metadata.name for found in maps]


def delete_group(world, allocation):
    name = namespace_on_page(world, allocation)
    world.submit(allocation, "update", "Revoked")
    eventually(lambda: command("federation_delete", allocation.pk, "--yes").ok)
    eventually(lambda: name not in [g["metadata"]["name"] for g in world.groups()])


@pytest.mark.parametrize("title", ["Protein folding", "Another title"])
def test_an_id_that_is_used_again_never_gets_the_old_namespace(world, backup, title):
    requested = world.request("Asked for before the backup")
    restore = backup("older")
    world.submit(requested, "approve")
    world.reaches(requested, "Provisioned")
    lost = world.approved("Protein folding")
    name, spec = world.namespace(lost), world.group(lost)["spec"]

    restore()
    new = world.request(title)
    assert new.pk == lost.pk
    world.submit(new, "approve")
    assert namespace_on_page(world, new) != name

    run = command("federation_sync")
    assert not run.ok
    assert f"did not make the group {name}," in run.err
    world.submit(new, "update", "Revoked")
    assert f"delete {name} " not in command("federation_delete", new.pk).out
    assert world.named(name)["spec"] == spec

    # The backup has this allocation, so its group is still its own.
    assert world.namespace(requested) not in run.err
    world.submit(requested, "approve")
    world.reaches(requested, "Open", "InTerm")

    # The report's remedy.
    world.patch_group(name, {"metadata": {"labels": {SITE_LABEL: None}}})
    sync()


def test_a_kept_namespace_goes_back_only_to_its_own_allocation(start, backup):
    world = start(deletionPolicy="Retain")
    world.request("Asked for before the backup")
    restore = backup("older")
    lost = world.approved("Protein folding")
    name = world.namespace(lost)
    store_data(world, name)
    delete_group(world, lost)

    restore()
    new = world.request("Protein folding")
    assert new.pk == lost.pk
    world.submit(new, "approve")
    own = namespace_on_page(world, new)
    assert not has_data(world, own)

    store_data(world, own)
    delete_group(world, new)
    new.project.title = "Another title"
    new.project.save()
    world.reopen(new)
    assert namespace_on_page(world, new) == own
    assert has_data(world, own)


def test_two_coldfronts_with_one_key_leave_each_other_alone(world, backup, settings):
    to_empty = backup("empty")
    to_empty()
    same_id, other_id = world.approved("Real"), world.approved("Real")
    real = {group["metadata"]["name"]: group["spec"] for group in world.groups()}
    to_real = backup("real")

    to_empty()
    trial = world.request("Trial")
    assert trial.pk == same_id.pk
    world.submit(trial, "approve")
    run = command("federation_sync")
    assert {name: world.named(name)["spec"] for name in real} == real
    assert not run.ok
    assert all(f"did not make the group {name}," in run.err for name in real)
    refused = command("federation_delete", other_id.pk, "--yes")
    assert not refused.ok
    assert "did not make the group" in refused.err
    theirs = namespace_on_page(world, trial)
    to_trial = backup("trial")

    to_real()
    run = command("federation_sync")
    assert run.out == ""
    assert f"did not make the group {theirs}," in run.err
    assert not any(name in run.err for name in real)
    assert "suspended" not in world.named(theirs)["spec"]

    # The README's remedy is another key for one of them.
    world.patch_group(theirs, {"metadata": {"labels": {SITE_LABEL: "test"}}})
    assert sync() == ""
    to_trial()
    settings.FEDERATION_SITES = {"test": world.options}
    assert sync() == ""
    world.submit(trial, "update", "Revoked")
    assert world.named(theirs)["spec"]["suspended"]


def test_a_group_is_closed_if_its_allocation_is_deleted_while_it_is_made(world, wire):
    allocation = world.request()
    set_status(allocation, "Active")
    wire.before = Allocation.objects.all().delete
    sync()
    assert world.group(allocation)["spec"]["suspended"]


@pytest.fixture
def migrate(settings):
    """Runs the plugin's real migrations, which the other tests do without."""
    settings.MIGRATION_MODULES = {}

    def migrate(*target, **options):
        call_command("migrate", *target, stdout=io.StringIO(), **options)

    migrate(fake=True)
    yield lambda *target: migrate("coldfront_federation", *target)
    migrate("coldfront_federation")


def group_of_0_7(world, pk):
    name = f"{world.federation}-{pk}-from-before"
    spec = {"access": "None", "members": {"users": {"oidc:member": "Edit"}}}
    world.add_group(name, {SITE_LABEL: "north", ALLOCATION_LABEL: str(pk)}, spec)
    eventually(lambda: world.named(name)["spec"].get("Namespace"))
    return name


def test_what_0_7_stored_migrates_and_its_groups_stay_its_own(world, migrate):
    migrate("0001")
    running, deleted, unreported = (world.request() for _ in range(3))
    for allocation in (running, deleted, unreported):
        set_status(allocation, "Active")
    names = [group_of_0_7(world, a.pk) for a in (running, deleted, unreported)]
    facts = {
        "problems": [],
        "namespace": names[0],
        "ready": {"status": "True", "reason": "Provisioned", "message": "It works."},
        "term": {},
        "suspended": False,
        "quota": {},
        "hours": {"cpu": 12},
        "made": True,
        "view": {},
    }
    Report.objects.create(
        allocation=running, site="north", facts=facts, read_at=timezone.now()
    )
    Allocation.objects.filter(pk=deleted.pk).delete()

    migrate()
    call_command("makemigrations", "coldfront_federation", check=True, verbosity=0)
    assert badge(world.page(running)) == "Ready"
    assert f"<code>{names[0]}</code>" in world.page(running)
    sync()
    assert [world.namespace(a) for a in (running, deleted, unreported)] == names
    assert list(world.members(running)) == ["oidc:member", "oidc:pi"]
    assert world.group(deleted)["spec"]["suspended"]
    assert f"would delete {names[1]}" in command("federation_delete", deleted.pk).out
    assert sync() == ""

    # The sync has marked its groups, so even the loss of its tables keeps them.
    eventually(lambda: command("federation_delete", deleted.pk, "--yes").ok)
    eventually(lambda: len(world.groups()) == 2)
    migrate("zero")
    migrate()
    assert sync() == ""


def test_a_new_install_inherits_nothing_from_another_that_runs_0_7(world, migrate):
    live, deleted = world.request(), world.request()
    for allocation in (live, deleted):
        set_status(allocation, "Active")
    Allocation.objects.filter(pk=deleted.pk).delete()
    names = [group_of_0_7(world, allocation.pk) for allocation in (live, deleted)]
    specs = [world.named(name)["spec"] for name in names]

    migrate("zero")
    migrate()
    run = command("federation_sync")
    assert [world.named(name)["spec"] for name in names] == specs
    assert all(f"did not make the group {name}," in run.err for name in names)
