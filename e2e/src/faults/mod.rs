//! Breaks things between the controller and the API server, and checks that its promises hold.

mod booking_checks;
mod booking_edits;
pub mod disturbances;
mod history;
pub mod journeys;
pub mod lasting;
mod loans;
pub mod model;
pub mod mutants;
mod pod_checks;
mod rig;
mod run;
pub mod state;
pub mod writes;
