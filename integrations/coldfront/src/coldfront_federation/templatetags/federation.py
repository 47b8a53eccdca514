from typing import Any

from django import template

from ..allocations import is_archived, standing_of
from ..conf import sites
from ..models import Claim, Report
from ..panel import Panel
from ..plan import Json

register = template.Library()


@register.inclusion_tag("federation/panel.html", takes_context=True)
def federation_panel(context: Any, allocation: Any) -> Json:
    reports = {r.site: r for r in Report.objects.filter(allocation=allocation)}
    resources = set(allocation.resources.values_list("name", flat=True))
    shown = [s for s in sites() if s.name in reports or resources & set(s.resources)]
    if not shown:
        return {}
    standing = standing_of(allocation)
    panels = []
    for site in shown:
        if report := reports.get(site.name):
            # ColdFront sends no signal for some changes, so they wait for the command.
            is_outdated = report.outdated or allocation.modified > report.read_at
            panels.append(
                Panel(site, report.facts, standing, report.read_at, is_outdated)
            )
        else:
            panels.append(Panel(site, {}, standing))
    claims = Claim.objects.filter(allocation=allocation.pk, created=allocation.created)
    return {
        "panels": panels,
        "status": allocation.status.name,
        "standing": standing.name,
        "expects_group": standing.gets_a_group,
        "archived": is_archived(allocation),
        "had_namespace": set(
            claims.exclude(namespace="").values_list("site", flat=True)
        ),
        "managers_left_out": _managers_left_out(allocation),
        "is_admin": context["request"].user.is_superuser,
    }


def _managers_left_out(allocation: Any) -> list[str]:
    """ColdFront shows them the allocation, though they are not among its users."""
    project = allocation.project
    managers = project.projectuser_set.filter(
        status__name="Active", role__name="Manager", user__is_active=True
    )
    users = allocation.allocationuser_set.filter(status__name="Active")
    names = set(managers.values_list("user__username", flat=True))
    if project.pi.is_active:
        names.add(project.pi.username)
    return sorted(names - set(users.values_list("user__username", flat=True)))
