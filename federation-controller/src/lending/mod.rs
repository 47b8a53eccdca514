//! How much each group may have, and when. Nothing here has a client or a clock.
//!
//! A group's [`Request`] says what it asks for, its [`Record`] what was last decided for it, and its [`Use`] what it
//! holds. [`allocate`] takes those into the federation's [`Book`], and decides. The plan then acts on one group's
//! [`Decision`]. **Start with `allocate.rs`.**
//!
//! | File | Job |
//! |---|---|
//! | [`schedule`], [`dates`], [`week`] | An amount as a step function of time |
//! | [`term`], [`verdict`] | Reads terms, and says how they stand |
//! | [`window`], [`windows`] | Reads one window, and joins those of several terms |
//! | [`budget`], [`request`], [`record`], [`usage`] | The four things that a decision rests on |
//! | [`annotations`] | How a record is stored |
//! | [`book`], [`entry`], [`sums`] | The last decision for all groups, with running sums |
//! | [`fit`], [`grant`] | Whether a request fits, and what the group gets of it |
//! | [`cuts`], [`level`], [`pool`], [`give_way`] | Who keeps what under a lower budget |
//! | [`notice`], [`closings`], [`victims`] | When pods go, and which |
//! | [`reservations`] | The decisions that are stored on the `Cluster`, and may not show on their namespaces yet |
//! | [`decision`], [`waiting`], [`figures`] | What the rest of the program is told |

mod allocate;
mod annotations;
mod book;
mod budget;
mod closings;
mod cuts;
mod dates;
mod decision;
mod entry;
mod figures;
mod fit;
mod give_way;
mod grant;
mod level;
pub mod notice;
mod pool;
mod record;
mod request;
mod reservations;
mod schedule;
#[cfg(test)]
mod simulator;
mod sums;
pub mod term;
mod usage;
pub mod verdict;
pub mod victims;
mod waiting;
mod week;
mod window;
mod windows;

pub use self::allocate::{allocate, decide_alone};
pub use self::annotations::{Annotations, Booking};
pub use self::book::{Book, News, Seen};
pub use self::budget::Budget;
pub use self::cuts::Pods;
pub use self::dates::Dates;
pub use self::decision::Decision;
pub use self::record::Record;
pub use self::request::{Request, Standing, Written};
pub use self::reservations::{Draft, RESERVATION_USE};
pub use self::schedule::Schedule;
pub use self::usage::Use;
pub use self::waiting::Cause;
pub use self::window::{ALL, ParsedWindow};
pub use self::windows::{Closures, Open};
