//! Servers on loopback that the API server or the product calls.

mod issuer;
mod server;

pub use self::issuer::{CLIENT_ID, Issuer};
pub use self::server::Server;
