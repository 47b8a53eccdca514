/// The release of this crate, which the CRDs also carry.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
