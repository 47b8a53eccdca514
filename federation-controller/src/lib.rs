//! Lends part of a Kubernetes cluster to a federation such as SLATE.
//!
//! [`api`] holds the `Cluster` and `ClusterNS` kinds, and [`cli`] is the program.

pub mod api;
pub mod cli;
mod controller;
mod plan;
mod runtime;
