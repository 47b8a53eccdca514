//! Hours of use: measures them from pods, keeps them in records, and answers what a term has used.
//!
//! | Module | Job |
//! |---|---|
//! | [`rules`] | The arithmetic. It takes its time as an argument, and makes no request |
//! | [`federation`], [`state`], [`watched`] | What is known, and which requests are due |
//! | [`requests`] | Makes them |
//! | [`rounds`], [`tasks`] | Takes federations over, hands them on, and feeds the rest |

mod federation;
mod requests;
mod rounds;
pub mod rules;
mod state;
mod tasks;
mod watched;

pub use self::state::Meter;
pub use self::tasks::Tasks;
