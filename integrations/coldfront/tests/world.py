"""A ColdFront as its admin uses it, and a site as its admin sees it."""

import io
import re
from dataclasses import dataclass
from functools import cache

import data
from cluster import API, eventually, site_admin
from coldfront.core.allocation.models import (
    AllocationChangeStatusChoice,
    AllocationStatusChoice,
)
from django.core.management import CommandError, call_command
from django.test import Client
from django.urls import reverse
from kubernetes import client

from coldfront_federation.api import ALLOCATION_LABEL
from coldfront_federation.reports import condition

CPUS = "Kubernetes CPUs"
GPUS = "Kubernetes GPUs"
GPU = "nvidia.com/gpu"


@dataclass
class Run:
    ok: bool
    out: str
    err: str


def command(*arguments):
    out, err = io.StringIO(), io.StringIO()
    try:
        call_command(*arguments, stdout=out, stderr=err)
    except CommandError as error:
        return Run(False, out.getvalue(), f"{err.getvalue()}{error}")
    return Run(True, out.getvalue(), err.getvalue())


def sync(*arguments):
    run = command("federation_sync", *arguments)
    assert run.ok, run.err
    return run.out


def badge(page):
    return re.search(r'Kubernetes at north\s*<span class="badge[^>]*>([^<]*)', page)[1]


def set_status(allocation, status):
    """With no signal, as ColdFront's daily task does it."""
    allocation.refresh_from_db()
    allocation.status = AllocationStatusChoice.objects.get(name=status)
    allocation.save()


def set_attribute(allocation, name, value):
    attributes = allocation.allocationattribute_set
    assert attributes.filter(allocation_attribute_type__name=name).update(value=value)


def formset(prefix, **fields):
    """A Django formset with one form."""
    counts = {f"{prefix}-TOTAL_FORMS": 1, f"{prefix}-INITIAL_FORMS": 1}
    return counts | {f"{prefix}-0-{name}": value for name, value in fields.items()}


@dataclass
class World:
    federation: str
    options: dict
    browser: Client

    @staticmethod
    @cache
    def admin():
        return site_admin()

    @property
    def objects(self):
        return client.CustomObjectsApi(self.admin())

    @property
    def core(self):
        return client.CoreV1Api(self.admin())

    def request(self, title="Protein folding", attributes=None):
        resource = self.options["resources"][0]
        return data.request(title, resource, attributes or {CPUS: "4"})

    def submit(self, allocation, action, status=None, **dates):
        """Presses a button on the allocation's page."""
        allocation.refresh_from_db()
        choice = AllocationStatusChoice.objects.get(
            name=status or allocation.status.name
        )
        form = {
            "action": action,
            "status": choice.pk,
            "start_date": allocation.start_date or "",
            "end_date": allocation.end_date or "",
            "is_changeable": "on",
        }
        response = self.browser.post(allocation.get_absolute_url(), form | dates)
        assert response.status_code == 302
        allocation.refresh_from_db()

    def post(self, view, pk, form=None):
        response = self.browser.post(reverse(view, args=[pk]), form)
        assert response.status_code == 302

    def invoice(self, allocation, status):
        choice = AllocationStatusChoice.objects.get(name=status)
        self.post("allocation-invoice-detail", allocation.pk, {"status": choice.pk})

    def renew(self, allocation):
        """Asks for a renewal, which ColdFront allows only near the end."""
        form = formset("userform", user_status="keep_in_allocation_and_project")
        self.post("allocation-renew", allocation.pk, form)
        allocation.refresh_from_db()
        assert allocation.status.name == "Renewal Requested"

    def remove_member(self, allocation):
        form = formset("userform", selected="on")
        self.post("allocation-remove-users", allocation.pk, form)

    def extend(self, allocation, days):
        """Approves a request for an extension."""
        change = allocation.allocationchangerequest_set.create(
            status=AllocationChangeStatusChoice.objects.get(name="Pending"),
            end_date_extension=days,
        )
        form = {"action": "approve", "end_date_extension": days}
        self.post("allocation-change-detail", change.pk, form)

    def approved(self, *arguments):
        allocation = self.request(*arguments)
        self.submit(allocation, "approve")
        self.reaches(allocation, "Provisioned")
        return allocation

    def page(self, allocation):
        response = self.browser.get(allocation.get_absolute_url())
        assert response.status_code == 200
        return response.content.decode()

    def groups(self, selector=None):
        return self.objects.list_namespaced_custom_object(
            *API, self.federation, "clusternss", label_selector=selector
        )["items"]

    def group(self, allocation):
        (group,) = self.groups(f"{ALLOCATION_LABEL}={allocation.pk}")
        return group

    def namespace(self, allocation):
        return self.group(allocation)["metadata"]["name"]

    def members(self, allocation):
        return self.group(allocation)["spec"].get("members", {}).get("users", {})

    def named(self, name):
        return self.objects.get_namespaced_custom_object(
            *API, self.federation, "clusternss", name
        )

    def patch_group(self, name, patch):
        self.objects.patch_namespaced_custom_object(
            *API, self.federation, "clusternss", name, patch
        )

    def add_group(self, name, labels=None, spec=None):
        body = {
            "apiVersion": "/".join(API),
            "kind": "ClusterNS",
            "metadata": {"name": name, "labels": labels or {}},
            "spec": spec or {"quota": {"cpu": "1"}},
        }
        self.objects.create_namespaced_custom_object(
            *API, self.federation, "clusternss", body
        )

    def reaches(self, allocation, reason, kind="Ready"):
        """Waits until the controller says so of the group as it is now."""

        def probe():
            group = self.group(allocation)
            found = condition(group, kind)
            current = found.get("observedGeneration") == group["metadata"]["generation"]
            return current and found["reason"] == reason and group

        return eventually(probe)

    def may(
        self, user, allocation, verb="create", resource="pods", group="", prefix="oidc:"
    ):
        attributes = {
            "namespace": self.namespace(allocation),
            "verb": verb,
            "resource": resource,
            "group": group,
        }
        review = {"spec": {"user": prefix + user, "resourceAttributes": attributes}}
        reviews = client.AuthorizationV1Api(self.admin())
        return reviews.create_subject_access_review(review).status.allowed
