from django.db import models


class Report(models.Model):
    """What a site last said of an allocation, so that no page has to ask it."""

    allocation = models.ForeignKey("allocation.Allocation", models.CASCADE)
    site = models.CharField(max_length=63)
    facts = models.JSONField()
    read_at = models.DateTimeField()
    outdated = models.BooleanField(default=False)

    class Meta:
        unique_together = [("allocation", "site")]


class Claim(models.Model):
    """Says that this database asked a site for an allocation's group.

    It outlives the allocation, so that the group can still be closed and deleted.
    """

    site = models.CharField(max_length=63)
    allocation = models.BigIntegerField()
    # The allocation's own time of creation. An id can be used again.
    created = models.DateTimeField()
    # Empty until the site has made the namespace.
    namespace = models.CharField(max_length=63, blank=True, default="")
    # Release 0.7 put no stamp on a group, so its claims go by the id alone.
    inherited = models.BooleanField(default=False)

    class Meta:
        unique_together = [("site", "allocation", "created")]
