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
