//! Whole journeys with real kubectl and Helm, failover, and single faults.
//!
//! They are one program, so that those which wait for a Lease or a timeout run beside those which keep the processor busy.

mod agreement;
mod allow;
mod alternative_devices;
mod backup;
mod changelog;
mod chart;
mod check;
mod coldfront;
mod demo;
mod devices;
mod exceptions;
mod failover;
mod faults;
mod gitops;
mod guide;
mod harmless;
mod in_force;
mod keeping;
mod last_release;
mod leaving;
mod legacy;
mod login;
mod migration;
mod monitoring;
mod newcomer;
mod one_group;
mod package;
mod refusals;
mod rewind;
mod scheduling;
mod scripts;
mod sites;
mod slate;
mod slate_ingress;
mod spare;
mod spare_devices;
mod stored_decisions;
mod transport;
mod upgrade;
mod upgraded_loans;
mod values;
