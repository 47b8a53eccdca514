"""A kubeconfig with no secret in it: kubelogin gets each person their own token."""

import yaml

from .plan import Json

VIEW_FIELDS = ("site", "server", "certificateAuthorityData", "login")


def kubeconfig(view: Json, namespace: str) -> str:
    login = view["login"]
    # Unique among all groups and sites, so that people can merge their kubeconfigs.
    name = f"{namespace}@{view['site']}"
    cluster = {"server": view["server"]}
    if "certificateAuthorityData" in view:
        cluster["certificate-authority-data"] = view["certificateAuthorityData"]
    kubelogin = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "interactiveMode": "IfAvailable",
        "command": "kubectl",
        "args": [
            "oidc-login",
            "get-token",
            f"--oidc-issuer-url={login['issuerUrl']}",
            f"--oidc-client-id={login['clientId']}",
            *(f"--oidc-extra-scope={scope}" for scope in login.get("scopes", [])),
        ],
    }
    context = {"cluster": name, "namespace": namespace, "user": name}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "contexts": [{"name": name, "context": context}],
        "users": [{"name": name, "user": {"exec": kubelogin}}],
    }
    return str(yaml.safe_dump(config, sort_keys=False))
