//! Lends part of a Kubernetes cluster to a federation such as SLATE.
//!
//! Each module imports only those above it:
//!
//! | Module | Holds |
//! |---|---|
//! | [`api`] | The custom resources, and the names that the controller gives things |
//! | `object` | A Kubernetes object as it was received, decoded on demand |
//! | `runtime` | What any controller needs: client, watch, queue and Leases |
//! | `plan` | Decisions, as pure functions |
//! | `lending` | Who may have how much, and when. It uses what `plan` has observed, and `plan` acts on its decisions |
//! | `wakeups` | How any part asks for a reconcile |
//! | `cache` | What is known of the cluster |
//! | `request` | Reads and fenced writes |
//! | `meter` | Who has used how much |
//! | `controller` | The tasks that join these |
//! | `cli` | The program |

pub mod api;
mod cache;
mod cli;
mod controller;
mod lending;
mod meter;
mod object;
mod plan;
mod request;
mod runtime;
mod wakeups;

pub use self::cli::main;
