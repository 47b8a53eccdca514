"""Serves an OpenID Connect provider on loopback, at which anyone can log in as anyone.

It writes its certificate to the path that it is given, with .crt added, and then prints
its address.
"""

import sys

from oidc_provider_mock import app
from werkzeug.serving import make_server, make_ssl_devcert

if __name__ == "__main__":
    certificate = make_ssl_devcert(sys.argv[1], host="localhost")
    server = make_server("127.0.0.1", 0, app(), threaded=True, ssl_context=certificate)
    print(f"https://localhost:{server.port}", flush=True)
    server.serve_forever()
