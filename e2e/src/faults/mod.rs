//! Breaks things between the controller and the API server, and checks that its promises hold.

pub mod disturbances;
mod history;
pub mod journeys;
pub mod lasting;
pub mod model;
pub mod mutants;
mod rig;
mod state;
pub mod writes;
