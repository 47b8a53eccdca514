"""People, projects and requests for a ColdFront that is set up."""

from typing import Any

from coldfront.core.allocation.models import (
    Allocation,
    AllocationAttributeType,
    AllocationStatusChoice,
)
from coldfront.core.field_of_science.models import FieldOfScience
from coldfront.core.project.models import (
    Project,
    ProjectStatusChoice,
    ProjectUserRoleChoice,
    ProjectUserStatusChoice,
)
from coldfront.core.resource.models import Resource
from django.contrib.auth.models import User


def user(name: str) -> Any:
    admin = name == "admin"
    fields = {"email": f"{name}@example.org", "is_staff": admin, "is_superuser": admin}
    return User.objects.get_or_create(username=name, defaults=fields)[0]


def project(title: str) -> Any:
    if existing := Project.objects.filter(title=title).first():
        return existing
    made = Project.objects.create(
        title=title,
        description="A project that needs a Kubernetes namespace.",
        pi=user("pi"),
        field_of_science=FieldOfScience.objects.get_or_create(description="Other")[0],
        status=ProjectStatusChoice.objects.get(name="Active"),
        requires_review=False,
    )
    join(made, "pi", "Manager")
    join(made, "member")
    return made


def join(project: Any, name: str, role: str = "User") -> None:
    project.projectuser_set.create(
        user=user(name),
        role=ProjectUserRoleChoice.objects.get(name=role),
        status=ProjectUserStatusChoice.objects.get(name="Active"),
    )


def request(title: str, resource: str, attributes: dict[str, str]) -> Any:
    """An allocation that awaits approval."""
    allocation = Allocation.objects.create(
        project=project(title),
        status=AllocationStatusChoice.objects.get(name="New"),
        justification="To train and serve models.",
        is_changeable=True,
    )
    allocation.resources.add(Resource.objects.get(name=resource))
    for name in ("pi", "member"):
        allocation.add_user(user(name))
    for name, value in attributes.items():
        kind = AllocationAttributeType.objects.get(name=name)
        allocation.allocationattribute_set.create(
            allocation_attribute_type=kind, value=value
        )
    return allocation
