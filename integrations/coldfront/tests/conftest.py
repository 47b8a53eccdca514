import io
from contextlib import ExitStack

import cluster
import pytest
from django.core.management import call_command
from kubernetes.client.rest import RESTClientObject
from world import World, log_in

from coldfront_federation import signals
from coldfront_federation.management.commands import federation_sync


@pytest.fixture
def start(transactional_db, settings, client, tmp_path):
    """Makes a Cluster, and points ColdFront at it. Signals see real commits."""
    for defaults in (
        "add_default_project_choices",
        "add_resource_defaults",
        "add_allocation_defaults",
    ):
        call_command(defaults)
    log_in(client, "admin")
    settings.FEDERATION_SITES = {}
    signals.windows.clear()

    with ExitStack() as clusters:

        def start(site="north", **spec):
            spec.setdefault("groupDefaults", {"memberAccess": "Admin"})
            kubeconfig = tmp_path / f"{site}.yaml"
            name = clusters.enter_context(cluster.federation(spec, kubeconfig))
            options = {
                "kubeconfig": kubeconfig,
                "resources": [f"Kubernetes at {site}"],
                "user_prefix": "oidc:",
                "manager_access": "Admin",
            }
            settings.FEDERATION_SITES[site] = options
            call_command("federation_setup", stdout=io.StringIO())
            return World(name, options, client)

        yield start


@pytest.fixture
def world(start):
    return start()


@pytest.fixture(autouse=True)
def patient_signals(monkeypatch):
    """On a busy machine a healthy site can be slower than signals allow."""
    monkeypatch.setattr(signals, "TIMEOUT", 60)
    monkeypatch.setattr(signals, "ALLOWANCE", 600)
    monkeypatch.setattr(signals, "WINDOW", 600)
    monkeypatch.setattr(federation_sync, "PATIENCE", 120)


class Wire:
    """The plugin's requests. `before` is called once, ahead of the next write."""

    def __init__(self):
        self.methods = []
        self.before = None

    @property
    def writes(self):
        return [method for method in self.methods if method != "GET"]


@pytest.fixture
def wire(monkeypatch):
    wire = Wire()
    send = RESTClientObject.request

    def record(self, method, url, *args, **options):
        if self is not World.admin().rest_client:
            wire.methods.append(method)
            if method != "GET" and wire.before:
                interruption, wire.before = wire.before, None
                interruption()
        return send(self, method, url, *args, **options)

    monkeypatch.setattr(RESTClientObject, "request", record)
    return wire


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    # Deleting a thousand groups keeps the site busy, so no test comes after that.
    items.sort(key=lambda item: "thousand" in item.name)
