//! A migration's plan, and the few things that its steps do.

use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use kube::core::{ApiResource, DynamicObject};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use crate::cli::site::Site;
use crate::controller::install_crd;
use crate::plan::observed::Meta;
use crate::plan::owner::Owner;

const LONGEST_WAIT: Duration = Duration::from_secs(180);
const POLL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct MigrationPlan {
    pub steps: Vec<MigrationStep>,
    /// What is left alone, each with a remedy.
    pub leftovers: Vec<String>,
    /// Cluster-wide rights that the federations have by other means than their own binding.
    pub rights: Vec<String>,
    /// The owners whose namespaces the controller has yet to adopt.
    pub handed_over: Vec<Owner>,
}

impl MigrationPlan {
    pub fn step(&mut self, description: String, action: Action) {
        self.steps.push(MigrationStep {
            description,
            action,
        });
    }
}

pub struct MigrationStep {
    pub description: String,
    pub action: Action,
}

pub enum Action {
    /// Deletes the object, and waits until it and what it owns are gone.
    Delete(ApiResource, Meta),
    Patch(ApiResource, Meta, Value),
    Create(ApiResource, Box<DynamicObject>),
    InstallCrd(Box<CustomResourceDefinition>),
}

impl Action {
    pub fn delete(resource: ApiResource, object: &crate::object::Object) -> Self {
        Self::Delete(resource, Meta::of(&object.metadata))
    }

    /// The patch is for the object that the admin saw in the plan, not for a later one of its name.
    pub fn patch(resource: ApiResource, object: &crate::object::Object, mut patch: Value) -> Self {
        patch["metadata"]["uid"] = json!(object.uid());
        Self::Patch(resource, Meta::of(&object.metadata), patch)
    }

    pub async fn perform(self, site: &Site) -> Result<()> {
        let (verb, kind, name) = match &self {
            Self::Delete(resource, meta) => ("delete", resource.kind.clone(), meta.name.clone()),
            Self::Patch(resource, meta, _) => ("change", resource.kind.clone(), meta.name.clone()),
            Self::Create(resource, object) => ("create", resource.kind.clone(), object.name_any()),
            Self::InstallCrd(crd) => ("install", "CRD".into(), crd.name_any()),
        };
        let action = format!("{verb} {kind} {name}");
        match tokio::time::timeout(LONGEST_WAIT, self.send(site))
            .await
            .with_context(|| format!("waited too long to {action}"))?
        {
            Err(kube::Error::Api(status))
                if status.is_already_exists() || (verb == "delete" && status.is_not_found()) =>
            {
                Ok(())
            }
            result => result.map_err(|error| site.explain(&action, error)),
        }
    }

    async fn send(self, site: &Site) -> kube::Result<()> {
        match self {
            Self::Delete(resource, meta) => {
                let api = site.api(&resource, &meta.namespace);
                let params = if resource.kind == "Deployment" {
                    DeleteParams::foreground()
                } else {
                    DeleteParams::default()
                };
                api.delete(
                    &meta.name,
                    &params.preconditions(Preconditions {
                        uid: Some(meta.uid),
                        resource_version: None,
                    }),
                )
                .await?;
                while api.get_opt(&meta.name).await?.is_some() {
                    tokio::time::sleep(POLL).await;
                }
            }
            Self::Patch(resource, meta, patch) => {
                site.api(&resource, &meta.namespace)
                    .patch(&meta.name, &PatchParams::default(), &Patch::Merge(patch))
                    .await?;
            }
            Self::Create(resource, object) => {
                site.api(&resource, &object.namespace().unwrap_or_default())
                    .create(&Default::default(), &object)
                    .await?;
            }
            Self::InstallCrd(crd) => {
                while !install_crd(&Api::all(site.client.clone()), &crd).await? {
                    tokio::time::sleep(POLL).await;
                }
            }
        }
        Ok(())
    }
}
