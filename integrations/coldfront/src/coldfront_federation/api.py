"""The requests to a site, made with the federation's kubeconfig."""

import json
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
STAMP_ANNOTATION = "coldfront.slateci.io/allocation-created"
FEDERATION_LABEL = "slateci.io/cluster"
GROUP_LABEL = "slateci.io/group"
MONTH_LABEL = "slateci.io/month"
PAGE = 500


class Refused(Exception):
    """The site answered, and said no."""


class Missing(Refused):
    """There is no such object."""


class Stale(Exception):
    """The group has changed since it was read."""


def stamp_on(group: Json) -> str | None:
    annotations: dict[str, str] = group["metadata"].get("annotations", {})
    return annotations.get(STAMP_ANNOTATION)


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
        yield Api(
            connection, site.name, federation, timeout, "All" if dry_run else None
        )


@dataclass
class Api:
    connection: Any
    site: str
    federation: str
    timeout: float
    dry_run: str | None

    def view(self) -> Json:
        view = self._call("get", plural="clusterviews", name=self.federation)
        return dict(view["status"])

    def groups(self, only: int | None) -> list[Json]:
        """The groups with this site's label and an allocation's id, oldest first."""
        which = ALLOCATION_LABEL if only is None else f"{ALLOCATION_LABEL}={only}"
        selector = f"{SITE_LABEL}={self.site},{which}"
        items = list(self._list("clusternss", selector))
        items.sort(key=lambda group: group["metadata"]["creationTimestamp"])
        return [
            group
            for group in items
            if group["metadata"]["labels"][ALLOCATION_LABEL].isdecimal()
        ]

    def usage(self, group: str | None, months: list[str] | None) -> Iterator[Json]:
        """The status of each GroupUsage. None stands for all groups, or all months."""
        selector = [GROUP_LABEL if group is None else f"{GROUP_LABEL}={group}"]
        if months is not None:
            selector.append(f"{MONTH_LABEL} in ({','.join(months)})")
        for usage in self._list("groupusages", ",".join(selector)):
            if "status" in usage:
                yield usage["status"]

    def namespace(self, name: str) -> Any:
        """Its metadata, or None unless it exists and is the federation's."""
        read = client.CoreV1Api(self.connection).read_namespace
        try:
            metadata = self._send(read, name).metadata
        except Missing:
            return None
        is_own = metadata.labels.get(FEDERATION_LABEL) == self.federation
        return metadata if is_own else None

    def is_left_over(self, name: str) -> bool:
        """Whether the site has kept the namespace of a deleted group of this name.

        A new group of that name would be given the namespace, with its data.
        """
        if self.namespace(name) is None:
            return False
        try:
            self._call("get", name=name)
        except Missing:
            return True
        return False

    def create(self, name: str, allocation: int, stamp: str, spec: Json) -> None:
        labels = {SITE_LABEL: self.site, ALLOCATION_LABEL: str(allocation)}
        body = {
            "apiVersion": f"{GROUP}/{VERSION}",
            "kind": "ClusterNS",
            "metadata": {
                "name": name,
                "labels": labels,
                "annotations": {STAMP_ANNOTATION: stamp},
            },
            "spec": spec,
        }
        try:
            self._call("create", body=body, dry_run=self.dry_run)
        except Stale:
            holder = self._call("get", name=name)
            is_labelled = labels.items() <= holder["metadata"].get("labels", {}).items()
            if is_labelled and stamp_on(holder) == stamp:
                raise
            message = f"The group {name} exists, and this ColdFront did not make it."
            raise Refused(message) from None

    def update(self, group: Json, spec: Json, stamp: str | None) -> None:
        """Holds only if `group` is still current: it has its resourceVersion."""
        others = {k: v for k, v in group.get("spec", {}).items() if k not in OWN_FIELDS}
        body = group | {"spec": others | spec}
        metadata = group["metadata"]
        if stamp:
            annotations = metadata.get("annotations", {}) | {STAMP_ANNOTATION: stamp}
            body["metadata"] = metadata | {"annotations": annotations}
        try:
            self._call(
                "replace", name=metadata["name"], body=body, dry_run=self.dry_run
            )
        except Missing as error:
            raise Stale(str(error)) from error

    def delete(self, group: Json) -> None:
        metadata = group["metadata"]
        unchanged = {key: metadata[key] for key in ("uid", "resourceVersion")}
        self._call("delete", name=metadata["name"], body={"preconditions": unchanged})

    def _list(self, plural: str, selector: str) -> Iterator[Json]:
        token = None
        while True:
            page = self._call(
                "list", plural, label_selector=selector, limit=PAGE, _continue=token
            )
            yield from page["items"]
            token = page["metadata"].get("continue")
            if not token:
                return

    def _call(self, verb: str, plural: str = "clusternss", **options: Any) -> Any:
        objects = client.CustomObjectsApi(self.connection)
        method = getattr(objects, f"{verb}_namespaced_custom_object")
        return self._send(method, GROUP, VERSION, self.federation, plural, **options)

    def _send(self, method: Any, *where: str, **options: Any) -> Any:
        try:
            return method(*where, _request_timeout=self.timeout, **options)
        except client.ApiException as error:
            try:
                message = json.loads(error.body)["message"]
            except (KeyError, TypeError, ValueError):
                message = f"{error.status} {error.reason}"
            kind = {404: Missing, 409: Stale}.get(error.status, Refused)
            raise kind(message) from error
