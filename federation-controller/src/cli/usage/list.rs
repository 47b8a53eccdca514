//! Reads records of use, of either kind.

use anyhow::{Result, anyhow};
use kube::api::ListParams;
use kube::core::Request;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::cli::site::Site;
use crate::object::Object;
use crate::plan::address::Kind;

#[derive(Deserialize)]
struct List<'a> {
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
}

/// One request, however many records there are. An empty namespace means all.
///
/// They are decoded one at a time, since all at once would take many times the memory of their text.
pub async fn for_each(
    site: &Site,
    kind: Kind,
    namespace: &str,
    selector: &str,
    mut handle: impl FnMut(Object),
) -> Result<()> {
    let params = ListParams::default().labels(selector);
    // The admin needs only those of release 0.6. They never change, and to find that there are none etcd would give all.
    let is_sparse = kind == Kind::GroupUsage && namespace.is_empty();
    let request = Request::new(kind.path(namespace)).list(&if is_sparse {
        params.match_any()
    } else {
        params
    })?;
    let answer = site.client.request_text(request).await;
    let answer = answer.map_err(|error| match &error {
        kube::Error::Api(status) if status.code == 404 => {
            anyhow!(
                "this site does not serve the records of use; upgrade its federation-controller"
            )
        }
        _ if namespace.is_empty() => site.explain("read the records of use", error),
        _ => site.explain(
            &format!("read the records of use in namespace {namespace}"),
            error,
        ),
    })?;
    for item in serde_json::from_str::<List<'_>>(&answer)?.items {
        handle(serde_json::from_str(item.get())?);
    }
    Ok(())
}
