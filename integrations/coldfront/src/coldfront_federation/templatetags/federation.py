from typing import Any

from django import template

from ..conf import sites
from ..login import kubeconfig
from ..models import Report
from ..plan import APPROVED, Json

register = template.Library()


@register.inclusion_tag("federation/panel.html")
def federation_panel(allocation: Any) -> Json:
    reports = {r.site: r for r in Report.objects.filter(allocation=allocation)}
    resources = set(allocation.resources.values_list("name", flat=True))
    panels = []
    for site in sites():
        if report := reports.get(site.name):
            panel = {"site": site.name, "report": report, **report.facts}
            if panel.get("made") and "login" in panel["view"]:
                panel["kubeconfig"] = kubeconfig(panel["view"], panel["namespace"])
            panels.append(panel)
        elif allocation.status.name in APPROVED and resources & set(site.resources):
            panels.append({"site": site.name})
    return {"panels": panels}
