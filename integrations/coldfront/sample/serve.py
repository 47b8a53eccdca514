"""Serves a ColdFront with sample data on 127.0.0.1, until it is stopped.

It needs a site: SITE_KUBECONFIG is its admin's kubeconfig, and FEDERATION_CONTROLLER
the program.
"""

import io
import os
import secrets
import signal
import sys
import tempfile
import threading
import time
from contextlib import redirect_stdout, suppress
from pathlib import Path

import django
from cluster import federation
from django.contrib.staticfiles.handlers import StaticFilesHandler
from django.core.management import CommandError, call_command
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application

RESOURCE = "Kubernetes"
CLUSTER = {
    "budget": {"nvidia.com/gpu": 4},
    "reclaimAfter": "15m",
    "groupDefaults": {"memberAccess": "Edit"},
    "rates": {"2020-01": {"cpu": 1, "nvidia.com/gpu": 20}},
}


def configure(folder: Path, kubeconfig: Path) -> None:
    site = {
        "kubeconfig": str(kubeconfig),
        "resources": [RESOURCE],
        "user_prefix": "oidc:",
    }
    local_settings = folder / "local_settings.py"
    local_settings.write_text(
        'INSTALLED_APPS.insert(0, "coldfront_federation")\n'
        f"FEDERATION_SITES = { {'north': site}!r}\n"
        "SESSION_COOKIE_SECURE = False\n"
        'DATABASES["default"]["OPTIONS"] = {"init_command": "PRAGMA synchronous=OFF"}\n'
    )
    os.environ.update(
        DJANGO_SETTINGS_MODULE="coldfront.config.settings",
        COLDFRONT_CONFIG=str(local_settings),
        DB_URL=f"sqlite:///{folder / 'coldfront.db'}",
        DEBUG="True",
        ALLOWED_HOSTS="127.0.0.1,localhost",
    )
    django.setup()


def fill(password: str) -> None:
    import data  # Models can be imported only once Django is set up.

    with redirect_stdout(io.StringIO()):
        call_command("initial_setup", force_overwrite=True)
        call_command("federation_setup")
    for title, gpus in [("Protein folding", "2"), ("Climate ensembles", "4")]:
        attributes = {
            "Kubernetes CPUs": "16",
            "Kubernetes Memory (GiB)": "64",
            "Kubernetes GPUs": gpus,
            "Accelerator Usage (Hours)": "500",
            "Kubernetes Service Units": "20000",
        }
        data.request(title, RESOURCE, attributes)
    for name in ("admin", "pi", "member"):
        user = data.user(name)
        user.set_password(password)
        user.save()
        user.userprofile.is_pi = name == "pi"
        user.userprofile.save()


def serve(password: str) -> None:
    server = ThreadedWSGIServer(("127.0.0.1", 0), WSGIRequestHandler)
    server.set_app(StaticFilesHandler(get_wsgi_application()))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(
        f"ColdFront: http://127.0.0.1:{server.server_port}/allocation/1/\n"
        f"Logins: admin, pi and member. Password: {password}\n"
        "Approve that request as admin. The site lends 4 GPUs, so allocation 2 then\n"
        "has to wait until you revoke the first. Ctrl-C stops it.",
        flush=True,
    )
    # A centre has cron for this.
    while True:
        time.sleep(10)
        with suppress(CommandError):
            call_command("federation_sync", stdout=io.StringIO())


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    print("Setting up ColdFront", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="coldfront-") as folder:
        kubeconfig = Path(folder, "north.yaml")
        with federation(CLUSTER, kubeconfig):
            password = secrets.token_hex(6)
            configure(Path(folder), kubeconfig)
            fill(password)
            serve(password)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()
