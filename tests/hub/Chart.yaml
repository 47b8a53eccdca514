apiVersion: v2
name: hub
description: An application that starts pods for its users, and so brings rights and network rules of its own
version: 0.1.0
