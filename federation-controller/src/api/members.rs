use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::policy::Access;
use super::schema;

/// The people of a group, by the names under which the site's API server knows them. At most 1,000 entries in all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(has(self.users) ? size(self.users) : 0) + (has(self.groups) ? size(self.groups) : 0) <= 1000",
    "message": "at most 1,000 users and groups together; name a group of the identity provider in place of its users",
}]))]
#[non_exhaustive]
pub struct Members {
    /// View, Edit or Admin, by user name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "schema::members")]
    pub users: BTreeMap<String, Access>,
    /// View, Edit or Admin, by the name of a group of users.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "schema::members")]
    pub groups: BTreeMap<String, Access>,
}
