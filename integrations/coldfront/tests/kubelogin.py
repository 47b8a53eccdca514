"""Stands in for kubelogin and its browser: logs LOGIN_AS in at the real provider."""

import argparse
import json
import os
from urllib.parse import parse_qs, urlsplit

import requests

parser = argparse.ArgumentParser()
parser.add_argument("command", choices=["get-token"])
parser.add_argument("--oidc-issuer-url")
parser.add_argument("--oidc-client-id")
flags = parser.parse_args()

browser = requests.Session()
browser.trust_env = False
browser.verify = os.environ["SITE_ISSUER_CA"]
provider = browser.get(
    f"{flags.oidc_issuer_url}/.well-known/openid-configuration"
).json()
client = {"client_id": flags.oidc_client_id, "redirect_uri": "http://localhost:8000"}
redirection = browser.post(
    provider["authorization_endpoint"],
    params=client | {"response_type": "code", "scope": "openid"},
    data={"sub": os.environ["LOGIN_AS"]},
    allow_redirects=False,
)
(code,) = parse_qs(urlsplit(redirection.headers["location"]).query)["code"]
# This provider wants a secret, and takes any.
grant = {"grant_type": "authorization_code", "code": code, "client_secret": "none"}
token = browser.post(provider["token_endpoint"], client | grant).json()["id_token"]
credential = {
    "apiVersion": "client.authentication.k8s.io/v1",
    "kind": "ExecCredential",
    "status": {"token": token},
}
print(json.dumps(credential))
