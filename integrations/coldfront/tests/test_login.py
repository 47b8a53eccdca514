"""A member follows the page, and logs in at an OpenID Connect provider."""

import os
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

from bs4 import BeautifulSoup
from cluster import eventually, required

KUBELOGIN = Path(__file__).with_name("kubelogin.py")


def test_a_member_logs_in_as_the_page_says_until_they_are_removed(world, tmp_path):
    allocation = world.approved()
    world.panel(allocation)
    with world.as_user("member"):
        page = BeautifulSoup(world.page(allocation), "html.parser")
    link = page.select_one("section.federation a[download]")
    with urlopen(link["href"]) as download:
        (tmp_path / link["download"]).write_bytes(download.read())
    install, *commands = page.select_one("section.federation pre").text.splitlines()
    assert install == "kubectl krew install oidc-login"
    plugin = tmp_path / "kubectl-oidc_login"
    plugin.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{KUBELOGIN}" "$@"\n')
    plugin.chmod(0o700)

    def follow(user, *more):
        folders = [tmp_path, Path(required("KUBECTL")).parent, os.environ["PATH"]]
        own = {"PATH": ":".join(map(str, folders)), "HOME": tmp_path, "LOGIN_AS": user}
        return subprocess.run(
            ["sh", "-ec", "\n".join([*commands, *more])],
            cwd=tmp_path,
            env=os.environ | own,
            capture_output=True,
            text=True,
        )

    # The API server fetches the provider's keys a while after its start.
    eventually(lambda: "must be logged in" not in follow("member").stderr)
    eventually(lambda: world.may("member", allocation))
    worked = follow("member", "kubectl create configmap results")
    assert worked.returncode == 0, worked.stderr
    assert world.core.read_namespaced_config_map("results", world.namespace(allocation))
    assert 'User "oidc:outsider" cannot' in follow("outsider").stderr

    world.remove_member(allocation)
    eventually(lambda: 'User "oidc:member" cannot' in follow("member").stderr)
