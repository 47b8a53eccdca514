//! The objects and marks that should exist.

mod allow;
mod classes;
pub mod kubeconfig;
pub mod layout;
pub mod marks;
pub mod network;
pub mod object;
pub mod objects;
pub mod pod_security;
pub mod quotas;
pub mod site;
pub mod spare;
