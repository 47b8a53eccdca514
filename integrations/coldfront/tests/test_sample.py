import re
import subprocess
import sys
from pathlib import Path

import pytest
import requests
from cluster import eventually

SERVE = Path(__file__).parents[1] / "sample" / "serve.py"


@pytest.mark.slow
def test_the_sample_serves_a_request_that_the_admin_can_approve():
    """It also tests a first install, with the README's settings."""
    with subprocess.Popen(
        [sys.executable, SERVE], stdout=subprocess.PIPE, text=True
    ) as p:
        try:
            url = p.stdout.readline().split()[-1]
            password = p.stdout.readline().split()[-1]
            browser = requests.Session()
            browser.trust_env = False

            def post(address, **form):
                form["csrfmiddlewaretoken"] = browser.cookies["csrftoken"]
                return browser.post(address, form, timeout=120).text

            login = browser.get(url, timeout=120).url
            page = post(login, username="admin", password=password)
            status = re.search(r'value="(\d+)" selected>New', page)[1]
            post(url, action="approve", status=status)
            eventually(lambda: "-1-protein" in browser.get(url, timeout=120).text)
        finally:
            p.terminate()
    assert p.returncode == 0
