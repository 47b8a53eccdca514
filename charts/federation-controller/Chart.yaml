apiVersion: v2
name: federation-controller
description: Lends part of a Kubernetes cluster to a federation such as SLATE
type: application
version: 0.8.0
appVersion: 0.8.0
# The oldest that has ValidatingAdmissionPolicies, which hold tenants to what was lent.
kubeVersion: ">=1.30.0-0"
keywords: [multi-tenancy, slate]
