//! Reads the pods and claims of tenants' namespaces.

use std::cell::RefCell;
use std::collections::BTreeSet;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use kube::api::ApiResource;

use super::site::{Forbidden, Site, Unserved, unless};
use crate::object::Object;
use crate::plan::address::{Id, Kind};
use crate::request::Reader;
pub use crate::request::{fill, webhook_selectors};

const AT_ONCE: usize = 16;

/// Hands on the objects of these namespaces. That takes one list if the caller may list the whole cluster.
/// `field` keeps only those with one value in a field. Returns the namespaces that the caller may not read.
pub async fn for_each_in<'a>(
    site: &Site,
    resource: ApiResource,
    namespaces: &BTreeSet<&'a str>,
    field: Option<(&str, &str)>,
    handle: impl FnMut(Object),
) -> Result<Vec<&'a str>> {
    let handle = RefCell::new(handle);
    let may_list = async |scope: &str| {
        let listed = site.for_some(
            &resource,
            scope,
            |all| match field {
                Some((field, value)) => all.with_field(field, value),
                None => all.in_few_pages(),
            },
            |object| {
                if namespaces.contains(object.namespace()) {
                    handle.borrow_mut()(object);
                }
            },
        );
        anyhow::Ok(unless::<Forbidden, _>(listed.await)?.is_some())
    };
    if namespaces.len() > 1 && may_list("").await? {
        return Ok(Vec::new());
    }
    let if_unread = async |name: &'a str| anyhow::Ok((!may_list(name).await?).then_some(name));
    let each = stream::iter(namespaces.iter().copied())
        .map(if_unread)
        .buffered(AT_ONCE);
    let unread: Vec<_> = each.try_collect().await?;
    Ok(unread.into_iter().flatten().collect())
}

impl Reader for Site {
    type Error = anyhow::Error;

    async fn visit(&self, kind: Kind, handle: impl FnMut(Object)) -> Result<()> {
        self.for_each(kind, "", "", handle).await
    }

    async fn visit_in(
        &self,
        kind: Kind,
        namespaces: &[String],
        handle: impl FnMut(Object),
    ) -> Result<Vec<String>> {
        let namespaces = namespaces.iter().map(String::as_str).collect();
        let unread = for_each_in(self, kind.into(), &namespaces, None, handle).await?;
        Ok(unread.into_iter().map(Into::into).collect())
    }

    async fn find(&self, id: &Id) -> Result<Option<Object>> {
        self.get(id).await
    }

    fn is_unserved(error: &anyhow::Error) -> bool {
        error.is::<Unserved>()
    }
}
