//! The API server as the commands use it.

mod caller;
mod errors;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use k8s_openapi::api::coordination::v1::LeaseSpec;
use k8s_openapi::jiff::Timestamp;
use kube::api::{GetParams, Patch, PatchParams};
use kube::core::{ApiResource, DynamicObject, Request};
use kube::error::DiscoveryError;
use kube::{Api, Client, Config, Resource, discovery};
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

pub use self::caller::Caller;
use self::errors::Attempt;
pub use self::errors::{Forbidden, Unserved, unless};
use crate::api::names::{CONTROLLER, POLICIES};
use crate::api::{ClusterViewStatus, Reason, ready};
use crate::object::Object;
use crate::plan::address::{Id, Kind};
use crate::plan::observed::{Binding, Federation, Group, Namespace, is_in_force};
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
    transport: Transport,
    /// Whether the caller is a tenant whose token is good, and opens nothing.
    is_suspended: bool,
}

/// A kind that not every site has: its group and its name.
pub type OptionalKind = (&'static str, &'static str);

pub fn resource<K: Resource<DynamicType = ()>>() -> ApiResource {
    ApiResource::erase::<K>(&())
}

fn path(resource: &ApiResource, namespace: &str) -> String {
    DynamicObject::url_path(
        resource,
        Some(namespace).filter(|namespace| !namespace.is_empty()),
    )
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
        let server = client::address(&config);
        let caller = Caller::of(&config);
        let namespaces = vec![config.default_namespace.clone()];
        // This runs the kubeconfig's login program, which must not hold up the requests to other sites.
        let client = spawn_blocking(|| client::connect(config, REQUEST_TIMEOUT * 4)).await??;
        let transport = Transport::new(client.clone(), Default::default(), Default::default());
        let mut site = Self {
            client,
            transport,
            controller_namespace,
            namespaces,
            caller,
            server,
            is_suspended: false,
        };
        let version = tokio::time::timeout(GREETING, site.client.apiserver_version()).await;
        version
            .map_err(|_| {
                anyhow!(
                    "cannot reach {}: no answer within {GREETING:?}",
                    site.server
                )
            })?
            .map_err(|error| site.explain("read the server's version", error))?;
        if let Some(tenant) = &site.caller.tenant {
            site.is_suspended = !site.may("list", &tenant.child(Kind::Pod, "")).await?;
        }
        Ok(site)
    }

    pub fn api(&self, resource: &ApiResource, namespace: &str) -> Api<DynamicObject> {
        match namespace {
            "" => Api::all_with(self.client.clone(), resource),
            namespace => Api::namespaced_with(self.client.clone(), namespace, resource),
        }
    }

    pub async fn get(&self, id: &Id) -> Result<Option<Object>> {
        let request =
            Request::new(id.kind.path(&id.namespace)).get(&id.name, &GetParams::default())?;
        match self.client.request(request).await {
            Err(kube::Error::Api(status))
                if status.code == 404
                    && status
                        .details
                        .as_ref()
                        .is_some_and(|details| !details.name.is_empty()) =>
            {
                Ok(None)
            }
            answer => answer.map(Some).map_err(|error| {
                self.attempt()
                    .explain_read(&id.kind.resource(), &format!("read {id}"), error)
            }),
        }
    }

    pub async fn cluster(&self, federation: &str) -> Result<Federation> {
        let cluster = self.get(&Kind::Cluster.named(federation)).await?;
        cluster.as_ref().map(Federation::of).with_context(|| {
            format!("there is no Cluster {federation}; federation-controller status lists them")
        })
    }

    pub async fn group(&self, owner: &Owner) -> Result<Group> {
        let group = self.get(&owner.id()).await?;
        group.as_ref().map(Group::of).with_context(|| {
            format!("there is no {owner}; federation-controller status lists the groups")
        })
    }

    /// A federation's `ClusterNS` objects.
    pub async fn groups(&self, federation: &str) -> Result<Vec<Group>> {
        let mut groups = Vec::new();
        self.for_each(Kind::ClusterNS, federation, "", |group| {
            groups.push(Group::of(&group))
        })
        .await?;
        Ok(groups)
    }

    pub async fn cluster_bindings(&self) -> Result<BTreeMap<String, Binding>> {
        let bindings = self.list(Kind::ClusterRoleBinding, "", "").await?;
        Ok(bindings
            .iter()
            .map(|binding| (binding.name().into(), Binding::of(binding)))
            .collect())
    }

    /// What a federation may know of its `Cluster`, once the controller has written that.
    pub async fn view(&self, federation: &str) -> Result<Option<ClusterViewStatus>> {
        let view = self
            .get(&Kind::ClusterView.within(federation, federation))
            .await?;
        Ok(view.map(|view| view.status()))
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
        Ok(self
            .get(id)
            .await?
            .is_some_and(|object| Owner::of(&object.metadata).as_ref() == Some(owner)))
    }

    /// The message of the owner's condition, if it says that a request keeps failing.
    pub async fn failure(&self, owner: &Owner) -> Result<Option<String>> {
        let Some(object) = self.get(&owner.id()).await? else {
            return Ok(None);
        };
        let conditions = match owner.group {
            Some(_) => Group::of(&object).status.conditions,
            None => Federation::of(&object).status.conditions,
        };
        let current = ready(&conditions)
            .filter(|ready| ready.observed_generation == object.metadata.generation);
        Ok(current
            .filter(|_| Reason::ApiError.is_in(current))
            .map(|ready| ready.message.clone()))
    }

    /// For kinds that no tenant can write. An empty namespace means all.
    pub async fn list(&self, kind: Kind, namespace: &str, selector: &str) -> Result<Vec<Object>> {
        let mut objects = Vec::new();
        self.for_each(kind, namespace, selector, |object| objects.push(object))
            .await?;
        Ok(objects)
    }

    /// Those that have one name.
    pub async fn list_named(
        &self,
        resource: impl Into<ApiResource>,
        namespace: &str,
        name: &str,
    ) -> Result<Vec<Object>> {
        let resource = resource.into();
        let mut objects = Vec::new();
        self.for_some(
            &resource,
            namespace,
            |all| all.named(name),
            |object| objects.push(object),
        )
        .await?;
        Ok(objects)
    }

    /// Hands each object to `handle`, a page at a time, so that they need not all fit in memory.
    pub async fn for_each(
        &self,
        resource: impl Into<ApiResource>,
        namespace: &str,
        selector: &str,
        handle: impl FnMut(Object),
    ) -> Result<()> {
        let resource = resource.into();
        self.read(
            &resource,
            namespace,
            &Collection::new(&path(&resource, namespace), selector).in_few_pages(),
            handle,
        )
        .await
    }

    /// Likewise, of only what `narrow` leaves.
    pub async fn for_some(
        &self,
        resource: &ApiResource,
        namespace: &str,
        narrow: impl FnOnce(Collection) -> Collection,
        handle: impl FnMut(Object),
    ) -> Result<()> {
        let collection = narrow(Collection::new(&path(resource, namespace), ""));
        self.read(resource, namespace, &collection, handle).await
    }

    async fn read(
        &self,
        resource: &ApiResource,
        namespace: &str,
        collection: &Collection,
        handle: impl FnMut(Object),
    ) -> Result<()> {
        let listed = self.transport.list(collection, handle).await;
        listed.map(drop).map_err(|error| {
            self.attempt()
                .explain_read(resource, &listing(resource, namespace), error)
        })
    }

    /// Likewise for a kind that may not be served, in the most stable version that is.
    pub async fn for_each_if_served(
        &self,
        (group, kind): OptionalKind,
        mut handle: impl FnMut(&ApiResource, Object),
    ) -> Result<()> {
        let served = match discovery::group(&self.client, group).await {
            Err(kube::Error::Discovery(DiscoveryError::MissingApiGroup(_))) => return Ok(()),
            found => found
                .map_err(|error| self.explain(&format!("look up the kinds of {group}"), error))?,
        };
        let mut resources = served.resources_by_stability().into_iter();
        let Some((resource, _)) = resources.find(|(resource, _)| resource.kind == kind) else {
            return Ok(());
        };
        self.for_each(resource.clone(), "", "", |object| handle(&resource, object))
            .await
    }

    pub async fn list_if_served(&self, kind: OptionalKind) -> Result<Vec<Object>> {
        let mut objects = Vec::new();
        self.for_each_if_served(kind, |_, object| objects.push(object))
            .await?;
        Ok(objects)
    }

    pub async fn patch(&self, id: &Id, patch: Value) -> Result<Object> {
        let params = PatchParams {
            field_manager: Some(format!("{CONTROLLER}-cli")),
            ..PatchParams::default()
        };
        let request = Request::new(id.kind.path(&id.namespace)).patch(
            &id.name,
            &params,
            &Patch::Merge(patch),
        )?;
        let patched = self.client.request(request).await;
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
        let leases = self
            .list(
                Kind::Lease,
                &self.controller_namespace,
                &lease::selector(CONTROLLER),
            )
            .await?;
        let holder = |lease: &Object| {
            let LeaseSpec {
                renew_time,
                holder_identity,
                ..
            } = lease.spec();
            let is_live = renew_time?.0 + lease::DURATION > Timestamp::now();
            holder_identity.filter(|holder| is_live && !holder.is_empty())
        };
        Ok(leases
            .iter()
            .filter_map(|lease| Some((lease::index(CONTROLLER, lease.name())?, holder(lease))))
            .collect())
    }

    /// Whether the chart's admission policies are all there, and are of this release or a later one.
    pub async fn has_policies(&self) -> Result<bool> {
        for kind in Kind::ADMISSION {
            let objects = unless::<Unserved, _>(self.list(kind, "", "").await)?.unwrap_or_default();
            if objects
                .iter()
                .filter(|object| is_in_force(kind, object))
                .count()
                < POLICIES.len()
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// `None` if the caller may not look.
    pub async fn is_controller_running(&self) -> Result<Option<bool>> {
        Ok(unless::<Forbidden, _>(self.holders().await)?
            .map(|holders| holders.values().any(Option::is_some)))
    }

    /// `action` completes "cannot" and "may not".
    pub fn explain(&self, action: &str, error: kube::Error) -> anyhow::Error {
        self.attempt().explain(action, error)
    }

    fn attempt(&self) -> Attempt<'_> {
        Attempt {
            server: &self.server,
            caller: &self.caller,
            is_suspended: self.is_suspended,
        }
    }
}
