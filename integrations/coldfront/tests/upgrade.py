"""The steps of test_upgrade.py that run in a ColdFront of their own."""

import io
import json
import re
import sys
from contextlib import suppress

import django
from cluster import eventually
from django.core.management import CommandError, call_command

django.setup()

import data  # noqa: E402
from coldfront.core.allocation.models import (  # noqa: E402
    Allocation,
    AllocationStatusChoice,
)
from django.db.migrations.recorder import MigrationRecorder  # noqa: E402
from django.test import Client  # noqa: E402


def run(*arguments):
    out = io.StringIO()
    call_command(*arguments, stdout=out)
    return out.getvalue()


def badges():
    browser = Client()
    browser.force_login(data.user("admin"), "django.contrib.auth.backends.ModelBackend")
    allocations = Allocation.objects.order_by("pk")
    pages = [browser.get(it.get_absolute_url()).text for it in allocations]
    pattern = r'Kubernetes at north\s*<span class="badge[^>]*>([^<]*)'
    return [re.search(pattern, page)[1] for page in pages]


def set_status(allocation, status):
    allocation.status = AllocationStatusChoice.objects.get(name=status)
    allocation.save()


def sync_until(*expected):
    def probe():
        with suppress(CommandError):
            run("federation_sync")
        return badges() == list(expected)

    eventually(probe)


def fill():
    """One allocation runs, one waits, one is revoked, and one is deleted."""
    run("migrate")
    run("add_default_project_choices")
    run("add_resource_defaults")
    run("add_allocation_defaults")
    run("federation_setup")
    states = []
    for gpus, state in [
        ("4", "Ready"),
        ("1", "Waiting"),
        ("0", "Ready"),
        ("0", "Ready"),
    ]:
        attributes = {"Kubernetes GPUs": gpus, "Accelerator Usage (Hours)": "500"}
        allocation = data.request("From before", "Kubernetes at north", attributes)
        allocation.start_date, allocation.end_date = "2020-01-01", "2999-01-01"
        set_status(allocation, "Active")
        states.append(state)
        sync_until(*states)
    set_status(Allocation.objects.get(pk=3), "Revoked")
    allocation.delete()
    sync_until("Ready", "Waiting", "Suspended")
    applied = MigrationRecorder.Migration.objects.filter(app="coldfront_federation")
    return {"badges": badges(), "migrations": [it.name for it in applied]}


def upgrade():
    """The steps that the changelog gives."""
    run("migrate")
    run("federation_setup")
    before_sync = badges()
    run("federation_sync")
    return {
        "badges": before_sync,
        "synced_badges": badges(),
        "deletion": run("federation_delete", "4"),
    }


print(json.dumps({"fill": fill, "upgrade": upgrade}[sys.argv[1]]()))
