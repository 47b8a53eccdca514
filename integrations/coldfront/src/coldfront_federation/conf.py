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
# The name under which service units stand beside the resources' hours.
UNITS = "units"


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
    units: str = "Kubernetes Service Units"

    @property
    def allowances(self) -> dict[str, str]:
        """By attribute, what is used up: a resource's hours, or UNITS."""
        return self.hours | {self.units: UNITS}


def sites() -> list[Site]:
    configured = getattr(settings, "FEDERATION_SITES", {})
    return [Site(name, **options) for name, options in configured.items()]
