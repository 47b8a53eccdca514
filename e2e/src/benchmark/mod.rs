//! The controller beside a client that makes the same objects itself, each on a fresh control plane.

mod admission;
mod bookings;
pub mod commands;
mod controlled;
mod cuts;
mod devices;
mod direct;
mod kinds;
mod large;
mod metering;
mod records;
pub mod report;
mod suspension;
mod timing;
mod trials;
mod windows;

pub use self::timing::Figures;
pub use self::trials::{Contender, Size, measure};
