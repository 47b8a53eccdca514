//! Whole journeys with real kubectl and Helm.

mod agreement;
mod allow;
mod backup;
mod changelog;
mod chart;
mod check;
mod coldfront;
mod demo;
mod devices;
mod exceptions;
mod gitops;
mod guide;
mod harmless;
mod in_force;
mod leaving;
mod legacy;
mod login;
mod migration;
mod monitoring;
mod refusals;
mod scheduling;
mod sites;
mod slate;
mod spare;
mod transport;
mod upgrade;
