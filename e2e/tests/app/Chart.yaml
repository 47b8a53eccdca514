apiVersion: v2
name: app
description: A small application of the kind that SLATE installs
version: 1.0.0
