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

/// The annotations to write on an object. Helm's has only one value. An admin may give Flux's a value of her own,
/// and may set any of Argo CD's options.
pub fn missing(annotations: Option<&BTreeMap<String, String>>) -> Vec<(&'static str, String)> {
    let due = |mark: Mark| {
        let present = annotations.and_then(|all| all.get(mark.0));
        let wanted = match present {
            Some(options) if mark == ARGO_CD => with_options_to_keep(options),
            Some(value) if mark == FLUX => value.clone(),
            _ => mark.1.into(),
        };
        (present != Some(&wanted)).then_some((mark.0, wanted))
    };
    [HELM, ARGO_CD, FLUX].into_iter().filter_map(due).collect()
}

/// Argo CD has one annotation for all its options. A manifest that sets it for another purpose must not lose the protection.
fn with_options_to_keep(options: &str) -> String {
    fn name(option: &str) -> Option<&str> {
        Some(option.trim().split_once('=')?.0)
    }
    let is_unset = |ours: &&str| options.split(',').all(|set| name(set) != name(ours));
    let present = Some(options).filter(|options| !options.is_empty());
    let unset = ARGO_CD.1.split(',').filter(is_unset);
    let all: Vec<_> = present.into_iter().chain(unset).collect();
    all.join(",")
}
