//! Whole journeys on the fixture: the benchmark, the fault runs and the test on a real node.

pub mod benchmark;
pub mod checkout;
pub mod coldfront;
pub mod faults;
pub mod node;
pub mod plot;
pub mod proxy;
