"""A database that the real plugin of 0.7.0 has filled opens whole in this one."""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from world import GPU

RELEASE_0_7_0 = "9bb3676"
PLUGIN = Path(__file__).parents[1]
SETTINGS = """
INSTALLED_APPS.insert(0, "coldfront_federation")
FEDERATION_SITES = {{"north": {site!r}}}
DATABASES["default"]["OPTIONS"] = {{"init_command": "PRAGMA synchronous=OFF"}}
DJANGO_VITE = {{"default": {{"manifest_path": STATICFILES_DIRS[0] + "/manifest.json"}}}}
"""


@pytest.mark.slow
def test_a_database_of_0_7_0_keeps_its_groups_and_pages(start, tmp_path):
    world = start(budget={GPU: 4})
    archive = tmp_path / "old.tar"
    git = ["git", "archive", RELEASE_0_7_0, "--output", archive, "src"]
    subprocess.run(git, cwd=PLUGIN, check=True)
    with tarfile.open(archive) as old:
        old.extractall(tmp_path, filter="data")
    site = world.options | {"kubeconfig": str(world.options["kubeconfig"])}
    (tmp_path / "local_settings.py").write_text(SETTINGS.format(site=site))

    def coldfront(source, step):
        own = {
            "PYTHONPATH": f"{source}:{PLUGIN / 'sample'}",
            "DJANGO_SETTINGS_MODULE": "coldfront.config.settings",
            "COLDFRONT_CONFIG": tmp_path / "local_settings.py",
            "DB_URL": f"sqlite:///{tmp_path / 'coldfront.db'}",
            "DEBUG": "True",
            "ALLOWED_HOSTS": "testserver",
        }
        script = [sys.executable, Path(__file__).with_name("upgrade.py"), step]
        printed = subprocess.check_output(script, env=os.environ | own, text=True)
        return json.loads(printed.splitlines()[-1])

    def specs():
        return {group["metadata"]["name"]: group["spec"] for group in world.groups()}

    before = coldfront(tmp_path / "src", "fill")
    assert before["migrations"] == ["0001_initial"]
    stored = specs()
    assert len(stored) == 4

    after = coldfront(PLUGIN / "src", "upgrade")
    assert after["badges"] == before["badges"] == ["Ready", "Waiting", "Suspended"]
    assert after["synced_badges"] == before["badges"]
    assert specs() == stored
    assert "would delete" in after["deletion"]
