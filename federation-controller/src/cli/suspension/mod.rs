//! `suspend` and `resume`

pub mod resume;
mod scope;
pub mod suspend;
