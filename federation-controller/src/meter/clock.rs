//! The one place where the meter reads the wall clock.

use k8s_openapi::jiff::Timestamp;

use super::rules::Second;

pub fn this_second() -> Second {
    Second::of(Timestamp::now())
}
