//! The API server as the commands use it.

mod caller;
mod errors;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ListParams, Patch, PatchParams};
use kube::core::{ApiResource, DynamicObject, GroupVersionKind};
use kube::{Api, Client, Config, Resource, ResourceExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

pub use self::caller::Caller;
use self::errors::Attempt;
pub use self::errors::{Forbidden, Unserved, unless};
use crate::api::names::{CONTROLLER, POLICIES};
use crate::api::{ClusterViewStatus, Reason, ready};
use crate::plan::address::{Id, Kind};
use crate::plan::observed::{Federation, Group, Namespace, is_in_force};
use crate::plan::owner::Owner;
use crate::runtime::client::{self, Connection, REQUEST_TIMEOUT};
use crate::runtime::lease;
use crate::runtime::transport::{Collection, Transport};

/// A server that does not say its version in this time counts as unreachable.
const GREETING: Duration = Duration::from_secs(4);

pub struct Site {
    pub client: Client,
    pub controller_namespace: String,
    /// The namespaces of the contexts that name this site with these credentials.
    pub namespaces: Vec<String>,
    pub caller: Caller,
    server: String,
    /// Whether the caller is a tenant whose token is good, and opens nothing.
    is_suspended: bool,
}

/// A kind that not every site has: its group, the versions to try, its name and its plural.
pub type OptionalKind = (&'static str, &'static [&'static str], &'static str, &'static str);

pub fn resource<K: Resource<DynamicType = ()>>() -> ApiResource {
    ApiResource::erase::<K>(&())
}

fn listing(resource: &ApiResource, namespace: &str) -> String {
    match namespace {
        "" => format!("list {} across the cluster", resource.plural),
        namespace => format!("list {} in namespace {namespace}", resource.plural),
    }
}

impl Site {
    pub async fn connect(connection: &Connection, controller_namespace: String) -> Result<Self> {
        Self::open(connection.config().await?, controller_namespace).await
    }

    pub async fn open(config: Config, controller_namespace: String) -> Result<Self> {
        let (server, caller) = (client::address(&config), Caller::of(&config));
        let namespaces = vec![config.default_namespace.clone()];
        // This runs the kubeconfig's login program, which must not hold up the requests to other sites.
        let client = spawn_blocking(|| client::connect(config, REQUEST_TIMEOUT * 4)).await??;
        let mut site = Self { client, controller_namespace, namespaces, caller, server, is_suspended: false };
        let version = tokio::time::timeout(GREETING, site.client.apiserver_version()).await;
        version
            .map_err(|_| anyhow!("cannot reach {}: no answer within {GREETING:?}", site.server))?
            .map_err(|error| site.explain("read the server's version", error))?;
        if let Some(tenant) = &site.caller.tenant {
            site.is_suspended = !site.may("list", &tenant.part(Kind::Pod, "")).await?;
        }
        Ok(site)
    }

    pub fn api(&self, resource: &ApiResource, namespace: &str) -> Api<DynamicObject> {
        match namespace {
            "" => Api::all_with(self.client.clone(), resource),
            namespace => Api::namespaced_with(self.client.clone(), namespace, resource),
        }
    }

    pub async fn get(&self, id: &Id) -> Result<Option<DynamicObject>> {
        match self.api(&id.kind.resource(), &id.namespace).get(&id.name).await {
            Err(kube::Error::Api(status))
                if status.code == 404 && status.details.as_ref().is_some_and(|details| !details.name.is_empty()) =>
            {
                Ok(None)
            }
            answer => answer
                .map(Some)
                .map_err(|error| self.attempt().explain_read(&id.kind.resource(), &format!("read {id}"), error)),
        }
    }

    pub async fn cluster(&self, federation: &str) -> Result<Federation> {
        let cluster = self.get(&Kind::Cluster.named(federation)).await?;
        cluster
            .as_ref()
            .map(Federation::of)
            .with_context(|| format!("there is no Cluster {federation}; federation-controller status lists them"))
    }

    pub async fn group(&self, owner: &Owner) -> Result<Group> {
        let group = self.get(&owner.id()).await?;
        group
            .as_ref()
            .map(Group::of)
            .with_context(|| format!("there is no {owner}; federation-controller status lists the groups"))
    }

    /// What a federation may know of its `Cluster`, once the controller has written that.
    pub async fn view(&self, federation: &str) -> Result<Option<ClusterViewStatus>> {
        let view = self.get(&Kind::ClusterView.within(federation, federation)).await?;
        Ok(view.and_then(|view| ClusterViewStatus::deserialize(&view.data["status"]).ok()))
    }

    /// The owner's namespace, if it has one.
    pub async fn namespace(&self, owner: &Owner) -> Result<Option<Namespace>> {
        Ok(self
            .get(&owner.namespace_id())
            .await?
            .as_ref()
            .map(Namespace::of)
            .filter(|namespace| namespace.owner.as_ref() == Some(owner)))
    }

    /// Whether an object exists, and has the owner's labels.
    pub async fn has_own(&self, owner: &Owner, id: &Id) -> Result<bool> {
        Ok(self.get(id).await?.is_some_and(|object| Owner::of(&object.metadata).as_ref() == Some(owner)))
    }

    /// The message of the owner's condition, if it says that a request keeps failing.
    pub async fn failure(&self, owner: &Owner) -> Result<Option<String>> {
        let Some(object) = self.get(&owner.id()).await? else { return Ok(None) };
        let conditions = match owner.group {
            Some(_) => Group::of(&object).status.conditions,
            None => Federation::of(&object).status.conditions,
        };
        let current = ready(&conditions).filter(|ready| ready.observed_generation == object.metadata.generation);
        Ok(current.filter(|ready| ready.reason == Reason::ApiError.to_string()).map(|ready| ready.message.clone()))
    }

    /// One request, however many objects there are. An empty namespace means all.
    pub async fn list(&self, kind: Kind, namespace: &str, selector: &str) -> Result<Vec<DynamicObject>> {
        self.list_of(&kind.resource(), namespace, &ListParams::default().labels(selector)).await
    }

    pub async fn list_of(
        &self,
        resource: &ApiResource,
        namespace: &str,
        params: &ListParams,
    ) -> Result<Vec<DynamicObject>> {
        let list = self.api(resource, namespace).list(params).await;
        Ok(list.map_err(|error| self.attempt().explain_read(resource, &listing(resource, namespace), error))?.items)
    }

    /// Hands each object of a kind to `handle`, a page at a time, so that all pods of a cluster need not fit in memory.
    pub async fn for_each(&self, resource: &ApiResource, handle: impl FnMut(DynamicObject)) -> Result<()> {
        self.for_each_in(resource, "", "", handle).await
    }

    /// The same for those that match a label selector, in one namespace or with an empty one in all.
    pub async fn for_each_in(
        &self,
        resource: &ApiResource,
        namespace: &str,
        selector: &str,
        mut handle: impl FnMut(DynamicObject),
    ) -> Result<()> {
        let path = DynamicObject::url_path(resource, Some(namespace).filter(|namespace| !namespace.is_empty()));
        let transport = Transport::new(self.client.clone(), Default::default());
        let listed = transport.list(&Collection::new(&path, selector), &mut handle).await;
        listed.map(drop).map_err(|error| self.attempt().explain_read(resource, &listing(resource, namespace), error))
    }

    /// Likewise for a kind that may not be served, in the first of its versions that is.
    pub async fn for_each_if_served(
        &self,
        (group, versions, kind, plural): OptionalKind,
        mut handle: impl FnMut(&ApiResource, DynamicObject),
    ) -> Result<()> {
        for version in versions {
            let resource = ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind), plural);
            if unless::<Unserved, _>(self.for_each(&resource, |object| handle(&resource, object)).await)?.is_some() {
                break;
            }
        }
        Ok(())
    }

    pub async fn list_if_served(&self, kind: OptionalKind) -> Result<Vec<DynamicObject>> {
        let mut objects = Vec::new();
        self.for_each_if_served(kind, |_, object| objects.push(object)).await?;
        Ok(objects)
    }

    pub async fn patch(&self, id: &Id, patch: Value) -> Result<DynamicObject> {
        let params = PatchParams { field_manager: Some(format!("{CONTROLLER}-cli")), ..PatchParams::default() };
        let patched = self.api(&id.kind.resource(), &id.namespace).patch(&id.name, &params, &Patch::Merge(patch)).await;
        patched.map_err(|error| self.explain(&format!("change {id}"), error))
    }

    pub async fn may_patch(&self, id: &Id) -> Result<bool> {
        self.may("patch", id).await
    }

    pub async fn may(&self, verb: &str, id: &Id) -> Result<bool> {
        let resource = id.kind.resource();
        let attributes = json!({"verb": verb, "group": resource.group, "resource": resource.plural, "namespace": id.namespace, "name": id.name});
        let review: SelfSubjectAccessReview =
            serde_json::from_value(json!({"spec": {"resourceAttributes": attributes}}))?;
        let review = Api::all(self.client.clone())
            .create(&Default::default(), &review)
            .await
            .map_err(|error| self.explain("check their rights", error))?;
        Ok(review.status.is_some_and(|status| status.allowed))
    }

    /// Each shard's holder, if it has renewed its Lease lately.
    pub async fn holders(&self) -> Result<BTreeMap<u32, Option<String>>> {
        let params = ListParams::default().labels(&lease::selector(CONTROLLER));
        let leases = self.list_of(&resource::<Lease>(), &self.controller_namespace, &params).await?;
        let holder = |lease: &DynamicObject| {
            let renewed: Timestamp = lease.data["spec"]["renewTime"].as_str()?.parse().ok()?;
            let holder = lease.data["spec"]["holderIdentity"].as_str().filter(|holder| !holder.is_empty())?;
            (renewed + lease::DURATION > Timestamp::now()).then(|| holder.to_owned())
        };
        Ok(leases
            .iter()
            .filter_map(|lease| Some((lease::index(CONTROLLER, &lease.name_any())?, holder(lease))))
            .collect())
    }

    /// Whether the chart's admission policies are all there, and are of this release or a later one.
    pub async fn has_policies(&self) -> Result<bool> {
        for kind in Kind::ADMISSION {
            let objects = unless::<Unserved, _>(self.list(kind, "", "").await)?.unwrap_or_default();
            if objects.iter().filter(|object| is_in_force(kind, object)).count() < POLICIES.len() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// `None` if the caller may not look.
    pub async fn is_controller_running(&self) -> Result<Option<bool>> {
        Ok(unless::<Forbidden, _>(self.holders().await)?.map(|holders| holders.values().any(Option::is_some)))
    }

    /// `action` completes "cannot" and "may not".
    pub fn explain(&self, action: &str, error: kube::Error) -> anyhow::Error {
        self.attempt().explain(action, error)
    }

    fn attempt(&self) -> Attempt<'_> {
        Attempt { server: &self.server, caller: &self.caller, is_suspended: self.is_suspended }
    }
}
