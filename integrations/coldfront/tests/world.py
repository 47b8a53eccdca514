"""A ColdFront as its admin uses it, and a site as its admin sees it."""

import io
import re
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache

import data
from bs4 import BeautifulSoup
from cluster import API, eventually, site_admin
from coldfront.core.allocation.models import AllocationStatusChoice
from django.core.management import CommandError, call_command
from django.test import Client
from django.urls import reverse
from django.utils import timezone
from kubernetes import client
from webtest import Select, TestResponse

from coldfront_federation.answers import condition
from coldfront_federation.api import ALLOCATION_LABEL

CPUS = "Kubernetes CPUs"
GPUS = "Kubernetes GPUs"
GPU = "nvidia.com/gpu"
GPU_HOURS = "Accelerator Usage (Hours)"
CORE_HOURS = "Core Usage (Hours)"
UNITS = "Kubernetes Service Units"
KEEP_USER = "Keep in allocation and project"
JARGON = re.compile(r"requests\.|nvidia\.com|ClusterNS|\bCluster\b|\d\dZ|UTC|[a-z]Term")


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


def day(days):
    return timezone.localdate() + timedelta(days)


def log_in(browser, name):
    browser.force_login(data.user(name), "django.contrib.auth.backends.ModelBackend")


def text_of(html):
    page = BeautifulSoup(html, "html.parser")
    for kubeconfig in page.select("details"):
        kubeconfig.decompose()
    return " ".join(page.get_text().split())


def has_parts(form, button, fields):
    buttons = [it.value_if_submitted() for it in form.fields.get("action", [])]
    return fields.keys() <= form.fields.keys() and (not button or button in buttons)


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

    def press(self, url, button=None, **typed):
        """Fills in the form that the page really has, and presses one of its buttons.

        `button` is that button's value. A choice is given by its text.
        """
        response = self.browser.get(url)
        assert response.status_code == 200, f"{url} cannot be opened"
        page = TestResponse(response.content, content_type="text/html", charset="utf-8")
        (form,) = [
            form
            for number, form in page.forms.items()
            if isinstance(number, int) and has_parts(form, button, typed)
        ]
        for name, value in typed.items():
            if isinstance(form[name], Select):
                form.select(name, text=value)
            else:
                form[name] = value if isinstance(value, bool) else str(value)
        fields = form.submit_fields(button and "action", submit_value=button)
        response = self.browser.post(form.action or url, dict(fields))
        assert response.status_code == 302, text_of(response.content.decode())

    def submit(self, allocation, button, status=None, **dates):
        """Presses a button on the allocation's page."""
        typed = dates | ({"status": status} if status else {})
        self.press(allocation.get_absolute_url(), button, **typed)
        allocation.refresh_from_db()

    def reopen(self, allocation, **dates):
        """Only a request has the button Approve."""
        self.submit(allocation, "update", "Active", **{"end_date": day(365)} | dates)

    @contextmanager
    def as_user(self, name):
        log_in(self.browser, name)
        try:
            yield
        finally:
            log_in(self.browser, "admin")

    def post(self, view, pk, form=None):
        response = self.browser.post(reverse(view, args=[pk]), form)
        assert response.status_code == 302

    def invoice(self, allocation, status):
        url = reverse("allocation-invoice-detail", args=[allocation.pk])
        self.press(url, status=status)

    def renew(self, allocation):
        """Asks for a renewal, which ColdFront allows only near the end."""
        with self.as_user("pi"):
            url = reverse("allocation-renew", args=[allocation.pk])
            self.press(url, **{"userform-0-user_status": KEEP_USER})
        allocation.refresh_from_db()
        assert allocation.status.name == "Renewal Requested"

    def remove_member(self, allocation):
        url = reverse("allocation-remove-users", args=[allocation.pk])
        self.press(url, **{"userform-0-selected": True})

    def change(self, allocation, **typed):
        """The PI uses Request Change, and the admin approves that."""
        with self.as_user("pi"):
            url = reverse("allocation-change", args=[allocation.pk])
            self.press(url, justification="We need it.", **typed)
        change = allocation.allocationchangerequest_set.latest("pk")
        self.press(reverse("allocation-change-detail", args=[change.pk]), "approve")
        allocation.refresh_from_db()

    def extend(self, allocation, days):
        self.change(allocation, end_date_extension=f"{days} days")

    def add_attribute(self, allocation, name, value):
        url = reverse("allocation-attribute-add", args=[allocation.pk])
        self.press(url, allocation_attribute_type=name, value=value)

    def approved(self, *arguments, **dates):
        allocation = self.request(*arguments)
        self.submit(allocation, "approve", **dates)
        self.reaches(allocation, "Provisioned")
        return allocation

    def page(self, allocation):
        response = self.browser.get(allocation.get_absolute_url())
        assert response.status_code == 200
        return response.content.decode()

    def panel(self, allocation, user="pi"):
        """The text of the panel after a sync, which must be in that user's words."""
        command("federation_sync")
        with self.as_user(user):
            page = BeautifulSoup(self.page(allocation), "html.parser")
        text = text_of(str(page.select_one("section.federation")))
        assert not JARGON.search(text), text
        return text

    def run(self, allocation, name, requests, node="node"):
        """Starts a pod, as the scheduler and a kubelet would."""
        namespace = self.namespace(allocation)
        resources = {"requests": requests, "limits": requests}
        container = {"name": "main", "image": "job", "resources": resources}
        pod = {"metadata": {"name": name}, "spec": {"containers": [container]}}
        eventually(lambda: self.core.list_namespaced_service_account(namespace).items)
        self.core.create_namespaced_pod(namespace, pod)
        binding = {"metadata": {"name": name}, "target": {"name": node}}
        self.core.create_namespaced_pod_binding(
            name, namespace, binding, _preload_content=False
        )
        started = datetime.now(UTC)
        status = {"phase": "Running", "startTime": f"{started:%FT%TZ}"}
        self.core.patch_namespaced_pod_status(name, namespace, {"status": status})
        eventually(lambda: datetime.now(UTC) > started + timedelta(seconds=2))

    def stop(self, allocation, name):
        namespace = self.namespace(allocation)
        self.core.delete_namespaced_pod(name, namespace, grace_period_seconds=0)

    def lend(self, **spec):
        """The site's admin edits the Cluster."""
        self.objects.patch_cluster_custom_object(
            *API, "clusters", self.federation, {"spec": spec}
        )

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
