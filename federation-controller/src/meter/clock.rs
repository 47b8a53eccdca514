//! The one place where the meter reads the wall clock.

use k8s_openapi::jiff::Timestamp;

/// This second, as a count since 1970.
pub fn this_second() -> i64 {
    Timestamp::now().as_second()
}
