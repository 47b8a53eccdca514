//! The controller's promises, each against a real control plane.

mod admission;
mod bounds;
mod budget;
mod commands;
mod credentials;
mod deletion;
mod guardrails;
mod input;
mod kubeconfigs;
mod marks;
mod ownership;
mod quota;
mod repair;
mod rights;
mod running;
mod suspension;
mod taking_away;
