//! Whole journeys with real kubectl and Helm.

mod agreement;
mod allow;
mod chart;
mod check;
mod demo;
mod gitops;
mod guide;
mod leaving;
mod legacy;
mod migration;
mod monitoring;
mod scheduling;
mod slate;
mod upgrade;
