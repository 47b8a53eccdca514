"""Kubernetes namespaces for ColdFront's allocations, through federation-controller."""
