"""What an allocation's page says of one site: first what is in force, then what waits.

It is made from the fields of the group's status. The site's messages are for its admin.
"""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime

from kubernetes.utils import parse_quantity

from . import login, words
from .conf import UNITS, Site
from .plan import Json
from .standing import Standing

ASK_FOR_LESS = "To get in sooner, use Request Change to ask for less"
ASK_ADMIN = "Ask an admin of this centre."
BY_ITSELF = "It goes ahead by itself when there is room."
# The reasons of the condition Ready that only an admin can mend.
OBSTACLES = {
    "NameTaken": "The namespace's name belongs to someone else at the site.",
    "NameNotAllowed": "The site does not allow the namespace's name.",
    "NoFederation": "The site does not know this centre at present.",
    "InvalidQuota": "The site cannot read one of the limits.",
    "NotEnforced": "The site cannot enforce its limits, so it gives nothing new.",
    "ApiError": "The site has a fault, and keeps trying.",
}


@dataclass
class Panel:
    site: Site
    facts: Json
    """As `facts.gather` stores them. Empty if the site has no group."""
    standing: Standing
    read_at: datetime | None = None
    is_outdated: bool = False

    @property
    def ready(self) -> str | None:
        reason: str | None = self.facts.get("ready", {}).get("reason")
        return reason

    @property
    def term(self) -> str | None:
        reason: str | None = self.facts.get("term", {}).get("reason")
        return reason

    @property
    def has_namespace(self) -> bool:
        is_going = self.facts.get("gone") or self.ready == "Terminating"
        return bool(self.facts.get("made")) and not is_going

    @property
    def is_open(self) -> bool:
        """Whether people can log in."""
        return self.has_namespace and self.ready != "Suspended"

    @property
    def is_unapplied(self) -> bool:
        return bool(self.facts.get("unapplied") or self.facts.get("refusal"))

    @property
    def badge(self) -> tuple[str, str]:
        """Its text, and its colour in Bootstrap."""
        is_over = self.standing in (Standing.EXPIRED, Standing.WITHDRAWN)
        cause = (self.facts.get("waiting") or {}).get("cause")
        has_ended = self.term == "Ended" or (is_over and not self.ready)
        states = [
            (self.is_unapplied, "Not applied", "warning"),
            (self.is_outdated, "Not confirmed", "warning"),
            (self.ready == "Terminating", "Being deleted", "danger"),
            (self.ready == "Suspended", "Suspended", "danger"),
            (has_ended, "Ended", "secondary"),
            (not self.has_namespace or self.ready in OBSTACLES, "Waiting", "warning"),
            (cause == "Cut", "Reduced", "warning"),
            (self.ready == "BudgetExceeded", "Change waits", "warning"),
            (self.ready != "Provisioned", "Waiting", "warning"),
            (self.term == "NotStarted", "Booked", "info"),
            (self.term == "HoursSpent", "Used up", "secondary"),
            (self.term == "Closed", "Closed", "info"),
        ]
        found = ((text, colour) for holds, text, colour in states if holds)
        return next(found, ("Ready", "success"))

    @property
    def headline(self) -> str:
        """What is in force, and until when."""
        end = words.end_in_force(self.facts)
        if self.ready == "Terminating":
            return "The namespace is being deleted, with its data."
        if self.facts.get("gone") and self.ready != "NameTaken":
            return "The namespace was deleted, with its data."
        if not self.has_namespace:
            return "Nothing is in force: there is no namespace."
        if self.ready == "Suspended" and self.facts["suspended"]:
            return "Nobody can log in until it is Active again. Its data is kept."
        if self.ready == "Suspended":
            return "The site has suspended it, so nobody can log in. Its data is kept."
        if self.term == "Ended":
            when = f" It ran until {words.end(end)}." if end else ""
            return f"It has ended.{when} No new job can start, and its data is kept."
        if self.term == "NotStarted":
            booking = self.facts.get("booking")
            return f"Booked{words.span(booking)}." if booking else "It has not started."
        return f"In force until {words.end(end)}." if end else "In force."

    @property
    def limits(self) -> dict[str, str]:
        """Those that are in force or, before the start, those that are booked."""
        if not self.is_open or self.term == "Ended":
            return {}
        quota = self.facts["quota"]
        if self.term == "NotStarted":
            booked = (self.facts.get("booking") or {}).get("quota")
            quota = quota | booked if booked else {}
        return words.amounts(self.site, words.of_attributes(self.site, quota))

    @property
    def warnings(self) -> list[str]:
        """What the users lose, or have lost."""
        sentences = []
        for resource, notice in (self.facts.get("notice") or {}).items():
            deadline = words.at(words.moment(notice["deadline"]))
            room = words.listed(self.site, {resource: notice["grant"]})
            sentences.append(
                f"On {deadline} the site stops the jobs that do not fit in {room}."
            )
        if sentences and self.is_open:
            sentences.append("Save their work, or stop the jobs that you can spare.")
        if self.has_namespace and (remade := self.facts.get("remade")):
            sentences.append(
                f"The namespace was deleted, and was made anew on "
                f"{words.at(words.moment(remade))}. The data from before that is gone."
            )
        return sentences

    @property
    def notes(self) -> list[str]:
        """Where the site gives less than ColdFront shows."""
        if not self.is_open or self.term == "Ended":
            return []
        sentences = [*self._spent(), *self._windows(), *self._lowered()]
        if self.facts.get("memberAccess") == "View":
            sentences.append(
                "Users can only look, unless the site's admin allows more."
            )
        if self.facts.get("memberAccess") == "None":
            sentences.append("No user can log in, unless the site's admin allows it.")
        return sentences

    @property
    def waits(self) -> list[str]:
        """What waits, and what the PI can do about it."""
        if self.term == "InvalidQuota":
            lacks_rates = UNITS in self._allowances() and not self.facts["has_rates"]
            cause = (
                f"has no rates for this month, so it cannot count {self.site.units}"
                if lacks_rates
                else "cannot read the dates or the hours"
            )
            return [f"The site {cause}. {ASK_ADMIN}"]
        if self.ready in OBSTACLES:
            return [f"{OBSTACLES[self.ready]} {ASK_ADMIN}"]
        if waiting := self.facts.get("waiting"):
            return self._waiting(waiting)
        if self.ready in ("BudgetExceeded", "TooManyGroups"):
            return [f"The site has no room for all of it. {BY_ITSELF}"]
        if self.ready == "Provisioning":
            return ["The site is setting it up."]
        return []

    @property
    def allowances(self) -> list[tuple[str, str, str]]:
        """Each attribute of hours or units that is set, its use, and its total."""
        names = {resource: name for name, resource in self.site.allowances.items()}
        return [
            (
                names.get(resource, resource),
                words.figure(self.facts["hours"].get(resource, 0)),
                words.figure(parse_quantity(total)),
            )
            for resource, total in self._allowances().items()
            if self.facts["made"]
        ]

    @property
    def recorded(self) -> list[Json]:
        """A row for each resource, and under it one for each model or storage class."""
        months = self.facts.get("months", {})
        this_month = months.get(f"{datetime.now(UTC):%Y-%m}", {})
        total: Counter[str] = Counter()
        for hours in months.values():
            total.update(hours)
        rows = []
        for name in sorted(total, key=lambda name: name.split("@")):
            resource, _, kind = name.partition("@")
            rows.append(
                {
                    "name": kind or words.recorded(self.site, resource),
                    "is_kind": bool(kind),
                    "this_month": words.figure(this_month.get(name, 0)),
                    "total": words.figure(total[name]),
                }
            )
        return rows

    @property
    def kubeconfig(self) -> str | None:
        view = self.facts["view"]
        if "login" not in view:
            return None
        return login.kubeconfig(view, self.facts["namespace"])

    def _allowances(self) -> Json:
        return dict(self.facts.get("asked", {}).get("allowances", {}))

    def _spent(self) -> list[str]:
        if self.term != "HoursSpent":
            return []
        given = self._allowances()
        spent = [
            name
            for name, resource in self.site.allowances.items()
            if resource in given
            and self.facts["hours"].get(resource, 0) >= parse_quantity(given[resource])
        ]
        if not spent:
            return [f"The hours that the site allows are used up. {ASK_ADMIN}"]
        return [
            f"{name} is used up, so no job that needs it can start. "
            "Use Request Change to ask for more."
            for name in spent
        ]

    def _windows(self) -> list[str]:
        sentences = []
        for window in self.facts.get("windows", []):
            names = [
                words.recorded(self.site, it) for it in window.get("resources", [])
            ]
            what = ", ".join(names) or "its hardware"
            why = f" ({window['reason']})" if "reason" in window else ""
            when = (
                words.at(words.moment(window["until"])) if "until" in window else None
            )
            if not window["open"]:
                opens = f"until {when}" if when else "for the rest of the allocation"
                sentences.append(f"The site has closed {what} {opens}{why}.")
            elif when:
                sentences.append(f"The site next closes {what} on {when}{why}.")
        return sentences

    def _lowered(self) -> list[str]:
        asked = self.facts.get("asked")
        if not asked or self.ready != "Provisioned" or self.is_unapplied:
            return []
        sentences = []
        end = words.end_in_force(self.facts)
        if end and (not asked["until"] or end < words.moment(asked["until"])):
            sentences.append("The site's own limit ends it before its End Date.")
        if self.term in ("HoursSpent", "Closed"):
            return sentences
        in_force = self.limits
        for name, amount in words.amounts(self.site, asked["quota"]).items():
            if in_force.get(name, amount) != amount:
                sentences.append(
                    f"{name} is {amount} here, and the site's own limit beats that."
                )
        return sentences

    def _waiting(self, waiting: Json) -> list[str]:
        site = self.site
        free = waiting.get("free", {})
        short = {name: it for name, it in waiting["quota"].items() if name in free}
        asked = words.listed(site, short or words.of_attributes(site, waiting["quota"]))
        match waiting["cause"]:
            case "MaxGroups":
                return [f"The site allows this centre no more namespaces. {BY_ITSELF}"]
            case "Cut":
                return [
                    f"The site has taken some hardware back for now. The allocation "
                    f"gets {asked} again by itself when the site lends more."
                ]
            case "Handover":
                return [
                    f"It gets {asked} as soon as other jobs at the site have stopped."
                ]
            case "NewDates":
                sentences = [
                    f"The new dates wait for room: {asked}{words.span(waiting)}.",
                    "Until they fit, the dates above hold, and not the ones below.",
                ]
            case _:
                sentences = [f"This waits for room: {asked}{words.span(waiting)}."]
        if free:
            sentences.append(
                f"Free at the site for that time: {words.listed(site, free)}."
            )
        if "fitsFrom" in waiting:
            first = words.start(words.moment(waiting["fitsFrom"]))
            sentences.append(f"The same length of time would fit from {first}.")
        sentences.append(BY_ITSELF)
        if self.standing is not Standing.NOT_RENEWED:
            sentences.append(f"{ASK_FOR_LESS}, or ask an admin for other dates.")
        return sentences
