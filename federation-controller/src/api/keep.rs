//! The annotations that stop Helm, Argo CD and Flux from deleting an object when it leaves their manifests.

use std::collections::BTreeMap;

/// An annotation's key and value.
pub type Mark = (&'static str, &'static str);

const HELM: Mark = ("helm.sh/resource-policy", "keep");
pub const ARGO_CD: Mark = (
    "argocd.argoproj.io/sync-options",
    "Prune=false,Delete=false",
);
const FLUX: Mark = ("kustomize.toolkit.fluxcd.io/prune", "disabled");

/// Those that an object lacks. Helm's has only one value. An admin may give the other two a value of her own.
pub fn missing(annotations: Option<&BTreeMap<String, String>>) -> Vec<Mark> {
    let is_missing = |mark: &Mark| match annotations.and_then(|all| all.get(mark.0)) {
        Some(value) => *mark == HELM && value != mark.1,
        None => true,
    };
    [HELM, ARGO_CD, FLUX]
        .into_iter()
        .filter(is_missing)
        .collect()
}
