from typing import Any

from coldfront.core.allocation.models import AllocationAttributeType, AttributeType
from coldfront.core.resource.models import Resource, ResourceType
from django.core.management.base import BaseCommand

from ...conf import sites


class Command(BaseCommand):
    help = (
        "Adds the resources and attribute types that FEDERATION_SITES names, and makes "
        "ColdFront's own types for hours changeable."
    )

    def handle(self, *_: Any, **options: Any) -> None:
        for site in sites():
            for name in site.resources:
                self.add(
                    Resource,
                    name,
                    resource_type=ResourceType.objects.get(name="Cloud"),
                    description=f"A Kubernetes namespace at {site.name}",
                )
            for name in [*site.quota, *site.allowances]:
                self.add(
                    AllocationAttributeType,
                    name,
                    attribute_type=AttributeType.objects.get(name="Float"),
                    has_usage=name in site.allowances,
                    is_unique=name not in site.allowances,
                    is_private=False,
                    is_changeable=True,
                )
            for name in site.allowances:
                self.make_changeable(name)

    def make_changeable(self, name: str) -> None:
        """ColdFront's own types for hours are missing from its form Request Change."""
        fixed = AllocationAttributeType.objects.filter(name=name, is_changeable=False)
        for kind in fixed:
            kind.is_changeable = True
            kind.save()
            self.stdout.write(
                f"Made the attribute type {name} changeable, so that a PI can ask for "
                "more. That holds for the allocations of all resources."
            )

    def add(self, model: Any, name: str, **fields: Any) -> None:
        if not model.objects.filter(name=name).exists():
            model.objects.create(name=name, **fields)
            self.stdout.write(f"Added the {model._meta.verbose_name} {name}")
