"""What an allocation's status means, given the statuses that it had before."""

from datetime import date
from enum import Enum, auto
from itertools import dropwhile, groupby

REFUSALS = {"Revoked", "Denied"}


class Standing(Enum):
    ACTIVE = auto()
    RENEWING = auto()
    """It was approved, and waits for its renewal."""
    PAPERWORK = auto()
    """A status such as Payment Pending, which neither opens nor shuts anything."""
    NOT_RENEWED = auto()
    """Its renewal was denied, and it runs to the end that it had."""
    EXPIRED = auto()
    WITHDRAWN = auto()

    @property
    def gets_a_group(self) -> bool:
        return self in (Standing.ACTIVE, Standing.RENEWING)


def standing(status: str, history: list[str], archived: bool) -> Standing:
    """`history` has the earlier statuses, oldest first.

    The last decision holds through any paperwork that follows it, even if no sync ran
    in between.
    """
    decision = _last_decision([*history, status])
    if status == "New" or decision is Standing.WITHDRAWN:
        return Standing.WITHDRAWN
    # Archiving expires only the allocations that are Active at that moment.
    if archived or decision is Standing.EXPIRED:
        return Standing.EXPIRED
    if decision is Standing.NOT_RENEWED:
        return Standing.NOT_RENEWED
    if status == "Active":
        return Standing.ACTIVE
    if status == "Renewal Requested" and decision is Standing.ACTIVE:
        return Standing.RENEWING
    return Standing.PAPERWORK


def _last_decision(statuses: list[str]) -> Standing | None:
    decision = None
    before = None
    for status, _ in groupby(statuses):
        # Every request starts as New. Only a return to New takes something away.
        is_sent_back = status == "New" and decision is not None
        if status == "Active":
            decision = Standing.ACTIVE
        elif status == "Denied" and before == "Renewal Requested" and decision:
            # It refuses more time, and takes nothing away.
            decision = Standing.NOT_RENEWED if decision is Standing.ACTIVE else decision
        elif status in REFUSALS or is_sent_back:
            decision = Standing.WITHDRAWN
        elif status == "Expired" and decision is not Standing.WITHDRAWN:
            decision = Standing.EXPIRED
        before = status
    return decision


def count_from(states: list[tuple[str, date | None]]) -> date | None:
    """The day from which hours count, given each status and start date, oldest first.

    A new start date restarts the hours. But ColdFront clears the start at a revocation,
    and the date that takes its place afterwards gives no new hours.
    """
    first = None
    before = None
    for status, start in dropwhile(lambda state: state[0] != "Active", states):
        if start is not None:
            is_moved = before is not None and start != before
            first = start if first is None or is_moved else min(first, start)
        before = None if status in REFUSALS or status == "New" else start
    return first
