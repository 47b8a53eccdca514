apiVersion: v2
name: federation-controller
description: Lends part of a Kubernetes cluster to a federation such as SLATE
type: application
version: 0.6.0
appVersion: 0.6.0
kubeVersion: ">=1.25.0-0"
keywords: [multi-tenancy, slate]
