from typing import Any

from coldfront.core.allocation.models import AllocationAttributeType, AttributeType
from coldfront.core.resource.models import Resource, ResourceType
from django.core.management.base import BaseCommand

from ...conf import sites


class Command(BaseCommand):
    help = "Adds the resources and attribute types that FEDERATION_SITES names."

    def handle(self, *_: Any, **options: Any) -> None:
        for site in sites():
            for name in site.resources:
                self.add(
                    Resource,
                    name,
                    resource_type=ResourceType.objects.get(name="Cloud"),
                    description=f"A Kubernetes namespace at {site.name}",
                )
            for name in [*site.quota, *site.hours]:
                self.add(
                    AllocationAttributeType,
                    name,
                    attribute_type=AttributeType.objects.get(name="Float"),
                    has_usage=name in site.hours,
                    is_unique=True,
                    is_private=False,
                    is_changeable=True,
                )

    def add(self, model: Any, name: str, **fields: Any) -> None:
        if not model.objects.filter(name=name).exists():
            model.objects.create(name=name, **fields)
            self.stdout.write(f"Added the {model._meta.verbose_name} {name}")
