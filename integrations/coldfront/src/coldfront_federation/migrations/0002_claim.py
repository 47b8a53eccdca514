from typing import Any

from django.conf import settings
from django.db import migrations, models
from django.db.migrations.recorder import MigrationRecorder

APP = "coldfront_federation"


def inherit(apps: Any, editor: Any) -> None:
    """Claims the groups of release 0.7, which knew them by their ids alone."""
    alias = editor.connection.alias
    Claim = apps.get_model(APP, "Claim")
    reports = apps.get_model(APP, "Report").objects.using(alias)
    allocations = apps.get_model("allocation", "Allocation").objects.using(alias)
    history = apps.get_model("allocation", "HistoricalAllocation").objects.using(alias)

    # A report went with its allocation or its group, so ColdFront's history tells of
    # those. Only what happened since the plugin was installed counts: a new install
    # must not claim another ColdFront's groups.
    recorded = MigrationRecorder(editor.connection).applied_migrations()
    approved = history.filter(status__name__in=["Active", "Renewal Requested"])
    recent = history.filter(
        history_date__gte=recorded[APP, "0001_initial"].applied,
        id__in=approved.values("id"),
    )
    deleted = recent.filter(history_type="-").exclude(id__in=allocations.values("pk"))

    claims = {}
    for site, options in getattr(settings, "FEDERATION_SITES", {}).items():
        changed = allocations.filter(
            pk__in=recent.values("id"), resources__name__in=options["resources"]
        )
        for found in (deleted, changed):
            for pk, created in found.values_list("id", "created"):
                claims[site, pk] = {"created": created}
    for report in reports.select_related("allocation"):
        claims[report.site, report.allocation_id] = {
            "created": report.allocation.created,
            "namespace": report.facts["namespace"] if report.facts.get("made") else "",
        }
    Claim.objects.using(alias).bulk_create(
        (
            Claim(site=site, allocation=pk, inherited=True, **fields)
            for (site, pk), fields in claims.items()
        ),
        batch_size=200,
    )


class Migration(migrations.Migration):
    dependencies = [
        (APP, "0001_initial"),
        ("allocation", "0006_alter_historicalallocation_options_and_more"),
    ]

    operations = [
        migrations.CreateModel(
            name="Claim",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                ("site", models.CharField(max_length=63)),
                ("allocation", models.BigIntegerField()),
                ("created", models.DateTimeField()),
                ("namespace", models.CharField(blank=True, default="", max_length=63)),
                ("inherited", models.BooleanField(default=False)),
            ],
            options={
                "unique_together": {("site", "allocation", "created")},
            },
        ),
        migrations.RunPython(inherit, migrations.RunPython.noop),
    ]
