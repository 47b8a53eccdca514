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
mod members;
mod metering;
mod ownership;
mod people;
mod quota;
mod reclaim;
mod reclaim_command;
mod repair;
mod rights;
mod running;
mod suspension;
mod taking_away;
mod terms;
mod usage_command;
mod view;
