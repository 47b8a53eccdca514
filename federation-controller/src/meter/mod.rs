//! Hours of use: measures them from pods and volumes, keeps them in records, and answers what a term has used.
//!
//! | Module | Job |
//! |---|---|
//! | [`rules`] | The arithmetic. It takes its time as an argument, and makes no request |
//! | [`federation`], [`state`] | What is known, and which requests are due |
//! | [`see_use`], [`see_records`] | Take in what the watches bring |
//! | [`requests`] | Makes them |
//! | [`rounds`], [`tasks`] | Takes federations over, hands them on, and feeds the rest |

mod clock;
mod federation;
mod requests;
mod rounds;
pub mod rules;
mod see_records;
mod see_use;
mod state;
mod tasks;

pub use self::state::Meter;
pub use self::tasks::Tasks;
