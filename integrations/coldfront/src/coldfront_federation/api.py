"""The requests to a site, made with the federation's kubeconfig."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kubernetes import client, config

from .conf import Site
from .plan import OWN_FIELDS, Json

GROUP = "slateci.io"
VERSION = "v1alpha2"
SITE_LABEL = "coldfront.slateci.io/site"
ALLOCATION_LABEL = "coldfront.slateci.io/allocation"
PAGE = 500


class Refused(Exception):
    """The site answered, and said no."""


class Stale(Exception):
    """The group has changed since it was read."""


@contextmanager
def connect(site: Site, timeout: float, dry_run: bool = False) -> Iterator["Api"]:
    path = str(site.kubeconfig)
    # The client would skip a missing file, and report an empty one with no name.
    Path(path).stat()
    settings = client.Configuration()
    config.load_kube_config(path, client_configuration=settings, persist_config=False)
    settings.retries = False
    _, context = config.list_kube_config_contexts(path)
    federation = context["context"]["namespace"]
    with client.ApiClient(settings) as connection:
        objects = client.CustomObjectsApi(connection)
        yield Api(objects, site.name, federation, timeout, "All" if dry_run else None)


@dataclass
class Api:
    objects: Any
    site: str
    federation: str
    timeout: float
    dry_run: str | None

    def view(self) -> Json:
        view = self._call("get", plural="clusterviews", name=self.federation)
        return dict(view["status"])

    def groups(self, only: int | None) -> dict[int, list[Json]]:
        """The groups that the plugin made, by allocation and oldest first."""
        which = ALLOCATION_LABEL if only is None else f"{ALLOCATION_LABEL}={only}"
        selector = f"{SITE_LABEL}={self.site},{which}"
        items: list[Json] = []
        token = None
        while True:
            page = self._call(
                "list", label_selector=selector, limit=PAGE, _continue=token
            )
            items += page["items"]
            token = page["metadata"].get("continue")
            if not token:
                break
        groups = defaultdict(list)
        for group in sorted(items, key=lambda g: g["metadata"]["creationTimestamp"]):
            allocation = group["metadata"]["labels"][ALLOCATION_LABEL]
            if allocation.isdecimal():
                groups[int(allocation)].append(group)
        return dict(groups)

    def create(self, name: str, allocation: int, spec: Json) -> None:
        labels = {SITE_LABEL: self.site, ALLOCATION_LABEL: str(allocation)}
        body = {
            "apiVersion": f"{GROUP}/{VERSION}",
            "kind": "ClusterNS",
            "metadata": {"name": name, "labels": labels},
            "spec": spec,
        }
        try:
            self._call("create", body=body, dry_run=self.dry_run)
        except Stale:
            holder = self._call("get", name=name)["metadata"].get("labels", {})
            if labels.items() <= holder.items():
                raise
            message = f"The group {name} exists, and this ColdFront did not make it."
            raise Refused(message) from None

    def update(self, group: Json, spec: Json) -> None:
        """Holds only if `group` is still current: it has its resourceVersion."""
        others = {k: v for k, v in group.get("spec", {}).items() if k not in OWN_FIELDS}
        body = group | {"spec": others | spec}
        name = group["metadata"]["name"]
        self._call("replace", name=name, body=body, dry_run=self.dry_run)

    def delete(self, group: Json) -> None:
        metadata = group["metadata"]
        unchanged = {key: metadata[key] for key in ("uid", "resourceVersion")}
        self._call("delete", name=metadata["name"], body={"preconditions": unchanged})

    def _call(self, verb: str, plural: str = "clusternss", **options: Any) -> Any:
        method = getattr(self.objects, f"{verb}_namespaced_custom_object")
        where = (GROUP, VERSION, self.federation, plural)
        try:
            return method(*where, _request_timeout=self.timeout, **options)
        except client.ApiException as error:
            try:
                message = json.loads(error.body)["message"]
            except (KeyError, TypeError, ValueError):
                message = f"{error.status} {error.reason}"
            stale = error.status == 409 or (verb, error.status) == ("replace", 404)
            raise (Stale if stale else Refused)(message) from error
