"""What a site's admin does: register a federation, and hand out its kubeconfig."""

import os
import secrets
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from kubernetes import client, config

API = ("slateci.io", "v1alpha2")
T = TypeVar("T")


def required(variable: str) -> str:
    if not os.environ.get(variable):
        raise RuntimeError(f"{variable} is not set. `cargo coldfront` starts a site.")
    return os.environ[variable]


def site_admin() -> Any:
    path = required("SITE_KUBECONFIG")
    return config.new_client_from_config(path, persist_config=False)


def eventually(probe: Callable[[], T | None], seconds: float = 120) -> T:
    start = time.monotonic()
    while not (found := probe()):
        waited = time.monotonic() - start
        if waited > seconds:
            raise TimeoutError(f"Still waiting for {probe} after {seconds} s")
        time.sleep(min(0.02 + waited / 4, 1))
    return found


@contextmanager
def federation(spec: dict[str, Any], kubeconfig: Path) -> Iterator[str]:
    """Yields the name of a new Cluster, which is deleted afterwards."""
    objects = client.CustomObjectsApi(site_admin())
    name = f"centre-{secrets.token_hex(3)}"
    cluster = {
        "apiVersion": "/".join(API),
        "kind": "Cluster",
        "metadata": {"name": name},
        "spec": spec,
    }

    def works() -> Any:
        stored = objects.get_cluster_custom_object(*API, "clusters", name)
        views = objects.list_namespaced_custom_object(*API, name, "clusterviews")
        return stored["spec"].get("Namespace") and views["items"]

    objects.create_cluster_custom_object(*API, "clusters", cluster)
    try:
        eventually(works)
        command = [required("FEDERATION_CONTROLLER"), "kubeconfig", "--cluster", name]
        command += ["--kubeconfig", required("SITE_KUBECONFIG")]
        printed = subprocess.run(command, capture_output=True, text=True)
        if printed.returncode:
            raise RuntimeError(printed.stderr)
        kubeconfig.touch(mode=0o600)
        kubeconfig.write_text(printed.stdout)
        yield name
    finally:
        objects.delete_cluster_custom_object(*API, "clusters", name)
