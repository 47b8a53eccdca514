apiVersion: v2
name: hub
description: Asks for the rights, tolerations and privileges that JupyterHub's chart does
version: 1.0.0
