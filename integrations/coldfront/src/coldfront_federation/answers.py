"""What the site's controller has said of a group, and whether that is up to date."""

from datetime import datetime

from .plan import Json, has_ended

# Under these reasons the controller does not touch the namespace.
OUT_OF_REACH = {"NameTaken", "NoFederation"}


def condition(group: Json, kind: str) -> Json:
    conditions = group.get("status", {}).get("conditions", [])
    return next((found for found in conditions if found["type"] == kind), {})


def is_made(group: Json) -> bool:
    """The controller writes this field once the namespace is the group's and works."""
    return bool(group.get("spec", {}).get("Namespace"))


def why_unapplied(group: Json, now: datetime) -> str | None:
    """The API server stores a change even while no controller carries it out."""
    spec = group.get("spec", {})
    ready = condition(group, "Ready")
    if ready.get("observedGeneration") != group["metadata"]["generation"]:
        return "Its controller has not answered, and may be down."
    is_failing = ready["reason"] == "ApiError"
    is_out_of_reach = is_made(group) and ready["reason"] in OUT_OF_REACH
    is_closing = spec.get("suspended") and ready["reason"] == "Provisioning"
    if is_failing or is_out_of_reach or is_closing:
        return str(ready["message"])
    # A date passes with no change to the group, so the old answer looks current.
    term = condition(group, "InTerm")
    if has_ended(spec, now) and term.get("reason", "Ended") != "Ended":
        return "The term is over, and its controller has not ended it."
    return None
