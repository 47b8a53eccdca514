//! Journeys beside the programs that sites already run. Some need Go, so `cargo test` runs these only with `--test neighbours`.

mod argo_cd;
mod browser;
mod kueue;
