//! Whole journeys with real kubectl and Helm.

mod chart;
mod demo;
mod gitops;
mod guide;
mod leaving;
mod legacy;
mod migration;
mod monitoring;
mod slate;
mod upgrade;
