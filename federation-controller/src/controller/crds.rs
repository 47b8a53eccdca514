//! Registers or upgrades the CRDs, which `helm upgrade` never does.

use std::time::Duration;

use anyhow::{Context as _, Result};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use kube_runtime::wait::{Condition, conditions::is_crd_established};
use tracing::{info, warn};

use super::context::Context;
use crate::api::names::annotation;
use crate::plan::rules::deletion::is_from_later_release;
use crate::runtime::failure::describe;
use crate::runtime::retry::Backoff;

/// Helm 4 refuses to install over fields that another manager owns, so we write them as Helm.
pub const HELM_MANAGER: &str = "helm";

/// Returns when the CRDs are served. Until then `/readyz` says what is wrong.
pub async fn register(context: &Context) -> Result<()> {
    for crd in crate::api::crds() {
        until_served(context, crd).await?;
    }
    Ok(())
}

async fn until_served(context: &Context, crd: CustomResourceDefinition) -> Result<()> {
    let api = Api::all(context.transport.client.clone());
    let probe = context.health.probe(&format!("CRD {}", crd.name_any()));
    let mut backoff = Backoff::up_to(Duration::from_secs(5));
    loop {
        context.transport.throttle.turn().await;
        match install_crd(&api, &crd).await {
            Ok(true) => return Ok(()),
            Ok(false) => probe.set(Some("is not served yet".into())),
            Err(kube::Error::Api(status)) if status.code == 401 => {
                return Err(kube::Error::Api(status))
                    .context("the API server does not accept the credentials");
            }
            Err(error) => {
                warn!(
                    crd = crd.name_any(),
                    cause = describe(&error),
                    "cannot register the CRD"
                );
                probe.set(Some(describe(&error)));
            }
        }
        tokio::time::sleep(backoff.fail()).await;
    }
}

/// Writes the CRD unless it is current or later, and says whether it is served.
pub async fn install_crd(
    api: &Api<CustomResourceDefinition>,
    crd: &CustomResourceDefinition,
) -> kube::Result<bool> {
    let name = crd.name_any();
    let release =
        |crd: &CustomResourceDefinition| crd.annotations().get(annotation::VERSION).cloned();
    let live = match api.get_opt(&name).await? {
        Some(live) if is_from_later_release(&live.metadata) => {
            warn!(
                crd = name,
                release = release(&live),
                "the CRD is from a later release: it stays, and no namespace will be deleted"
            );
            live
        }
        Some(live) if release(&live) == release(crd) && live.spec.versions == crd.spec.versions => {
            live
        }
        before => {
            // The version keeps this from undoing a later release that writes at the same moment.
            let mut crd = crd.clone();
            crd.metadata.resource_version =
                before.and_then(|before| before.metadata.resource_version);
            let applied = api
                .patch(
                    &name,
                    &PatchParams::apply(HELM_MANAGER).force(),
                    &Patch::Apply(crd),
                )
                .await?;
            info!(crd = name, "registered the CRD");
            applied
        }
    };
    Ok(is_crd_established().matches_object(Some(&live)))
}
