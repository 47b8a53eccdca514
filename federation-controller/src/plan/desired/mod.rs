//! The objects and marks that should exist.

pub mod kubeconfig;
pub mod layout;
pub mod marks;
pub mod object;
pub mod objects;
mod pod_security;
