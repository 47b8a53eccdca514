from typing import Any

from coldfront.core.allocation.models import Allocation
from django import template

from ..allocations import is_archived, with_standings
from ..conf import sites
from ..login import kubeconfig
from ..models import Report
from ..plan import Json

register = template.Library()


@register.inclusion_tag("federation/panel.html")
def federation_panel(allocation: Any) -> Json:
    reports = {r.site: r for r in Report.objects.filter(allocation=allocation)}
    resources = set(allocation.resources.values_list("name", flat=True))
    panels = []
    for site in sites():
        if report := reports.get(site.name):
            panel = {"site": site.name, "report": report, **report.facts}
            # ColdFront sends no signal for some changes, so they wait for the command.
            panel["outdated"] = report.outdated or allocation.modified > report.read_at
            if panel.get("made") and "login" in panel["view"]:
                panel["kubeconfig"] = kubeconfig(panel["view"], panel["namespace"])
            panels.append(panel)
        elif resources & set(site.resources) and _expects_a_group(allocation):
            panels.append({"site": site.name})
    return {
        "panels": panels,
        "active": allocation.status.name == "Active",
        "archived": is_archived(allocation),
    }


def _expects_a_group(allocation: Any) -> bool:
    """ColdFront can approve a request in an archived project. The panel explains."""
    found = with_standings(Allocation.objects.filter(pk=allocation.pk))
    is_active = allocation.status.name == "Active"
    return is_active or any(standing.gets_a_group for _, standing in found)
