"""The setting FEDERATION_SITES."""

from dataclasses import dataclass, field

from django.conf import settings

QUOTA = {
    "Kubernetes CPUs": ("cpu", ""),
    "Kubernetes Memory (GiB)": ("memory", "Gi"),
    "Kubernetes GPUs": ("nvidia.com/gpu", ""),
    "Kubernetes Storage (GiB)": ("requests.storage", "Gi"),
}
HOURS = {
    "Core Usage (Hours)": "cpu",
    "Accelerator Usage (Hours)": "nvidia.com/gpu",
}


@dataclass(frozen=True)
class Site:
    name: str
    kubeconfig: str
    resources: list[str]
    user_prefix: str = ""
    user_access: str = "Edit"
    manager_access: str = "Edit"
    quota: dict[str, tuple[str, str]] = field(default_factory=QUOTA.copy)
    hours: dict[str, str] = field(default_factory=HOURS.copy)


def sites() -> list[Site]:
    configured = getattr(settings, "FEDERATION_SITES", {})
    return [Site(name, **options) for name, options in configured.items()]
