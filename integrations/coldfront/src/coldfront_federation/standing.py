"""What an allocation's status means, given the statuses that it had before."""

from enum import Enum, auto

REFUSALS = {"Revoked", "Denied"}


class Standing(Enum):
    ACTIVE = auto()
    RENEWING = auto()
    """It was approved, and waits for its renewal."""
    PAPERWORK = auto()
    """A status such as Payment Pending, which neither opens nor shuts anything."""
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
    if status == "Active":
        return Standing.ACTIVE
    if status == "Renewal Requested" and decision is Standing.ACTIVE:
        return Standing.RENEWING
    return Standing.PAPERWORK


def _last_decision(statuses: list[str]) -> Standing | None:
    decision = None
    for status in statuses:
        # Every request starts as New. Only a return to New takes something away.
        is_sent_back = status == "New" and decision is not None
        if status == "Active":
            decision = Standing.ACTIVE
        elif status in REFUSALS or is_sent_back:
            decision = Standing.WITHDRAWN
        elif status == "Expired" and decision is not Standing.WITHDRAWN:
            decision = Standing.EXPIRED
    return decision
