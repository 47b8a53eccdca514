//! When an object was written, by the API server's clock.

use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;

use crate::object::Items;

/// Decoded from an object's `metadata`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Writes<'a> {
    #[serde(borrow)]
    managed_fields: Items<'a, Write>,
}

#[derive(Deserialize)]
struct Write {
    subresource: Option<String>,
    time: Option<Timestamp>,
}

impl Writes<'_> {
    pub fn last(&self) -> Option<Timestamp> {
        self.last_that(|_| true)
    }

    pub fn last_of_status(&self) -> Option<Timestamp> {
        self.last_that(|write| write.subresource.as_deref() == Some("status"))
    }

    fn last_that(&self, counts: impl FnMut(&Write) -> bool) -> Option<Timestamp> {
        let writes = self.managed_fields.iter().filter(counts);
        writes.filter_map(|write| write.time).max()
    }
}
