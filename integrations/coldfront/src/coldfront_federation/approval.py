"""Keeps the end date that an admin approves.

ColdFront's Approve button replaces any end date with its default, a year from today. At
a site that would book the hardware for all those months.
"""

from datetime import date, timedelta
from typing import Any

from coldfront.core.allocation.forms import AllocationUpdateForm
from coldfront.core.allocation.models import Allocation
from django.db.models import Sum
from django.db.models.signals import pre_save
from django.dispatch import receiver
from simple_history.models import HistoricalRecords

from .conf import sites


@receiver(pre_save, sender=Allocation)
def keep_chosen_end(instance: Any, **_: Any) -> None:
    # ColdFront's middleware puts the request there, to note who made each change.
    request = getattr(HistoricalRecords.context, "request", None)
    if request is None or not _approves(request, instance):
        return
    stored = Allocation.objects.get(pk=instance.pk)
    resources = [name for site in sites() for name in site.resources]
    is_ours = stored.resources.filter(name__in=resources).exists()
    if not is_ours or stored.status.name == "Active":
        return
    end = _shown_end(request, stored)
    if end is not None and end != _approved_end(stored):
        instance.end_date = end


def _approves(request: Any, allocation: Any) -> bool:
    view = request.resolver_match
    return (
        view is not None
        and (view.url_name, view.kwargs) == ("allocation-detail", {"pk": allocation.pk})
        and request.POST.get("action") in ("approve", "auto-approve")
    )


def _shown_end(request: Any, stored: Any) -> date | None:
    """The button in the list of requests has no field for the date."""
    if request.POST["action"] == "auto-approve":
        end: date | None = stored.end_date
    else:
        form = AllocationUpdateForm(request.POST)
        end = form.cleaned_data["end_date"] if form.is_valid() else None
    return end


def _approved_end(stored: Any) -> date | None:
    """The end of the period that a renewal follows. A new request has none."""
    decisions = stored.history.filter(status__name__in=["Active", "New"])
    last = decisions.order_by("history_id").last()
    if last is None or last.status.name == "New" or last.end_date is None:
        return None
    later = stored.history.filter(history_id__gt=last.history_id)
    requested = later.order_by("history_id").first()
    # An extension that was approved while the renewal waited is no choice of its end.
    extensions = stored.allocationchangerequest_set.filter(
        status__name="Approved", modified__gt=(requested or stored).modified
    )
    days = extensions.aggregate(days=Sum("end_date_extension"))["days"] or 0
    end: date = last.end_date + timedelta(days)
    return end
