//! Turns each kind of step into its requests.

use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use k8s_openapi::api::authentication::v1::TokenRequestStatus;
use k8s_openapi::jiff::Timestamp;
use kube_runtime::events::EventType;
use parking_lot::Mutex;
use tracing::info;

use super::fresh::Shared;
use super::records::Records;
use super::{accounts, bindings, objects, pods, quota};
use crate::api::Reason;
use crate::api::names::{CLUSTER_CRD, GROUP_CRD, GUARANTEED_QUOTA, LIMITS};
use crate::controller::metrics::Metrics;
use crate::plan::address::Kind;
use crate::plan::desired::kubeconfig::{self, Endpoint};
use crate::plan::finding::Finding;
use crate::plan::observed::{
    Evidence, Federation, Namespace, Owned, SecretFields, Snapshot, TokenClaims, Workload,
};
use crate::plan::owner::Owner;
use crate::plan::rules::ownership::Guard;
use crate::plan::step::Step;
use crate::request::{Api, Error, Event, Outbox, Result, Write, Writer, list_pods};

#[derive(Clone, Copy)]
pub struct Runner<'a> {
    pub writer: Writer<'a>,
    pub records: &'a Records<'a>,
    pub shared: &'a Shared,
    pub outbox: &'a Outbox,
    pub metrics: &'a Metrics,
    pub gathered: &'a Mutex<Gathered>,
}

/// What steps have read for the plans that follow.
#[derive(Clone, Default)]
pub struct Gathered {
    pub evidence: Option<Arc<Evidence>>,
    pub workload: Option<Arc<Workload>>,
    pub are_names_free: Option<bool>,
}

impl Runner<'_> {
    pub async fn run(self, step: &Step) -> Result<()> {
        let writer = self.writer;
        let records = self.records;
        let snapshot = self.records.snapshot;
        match step {
            Step::Apply(desired, guard) => objects::apply(writer, records, desired, guard)
                .await
                .map(drop),
            Step::ApplyQuota {
                desired,
                used: Some(used),
            } => {
                let was_late = &self.shared.was_manager_late;
                quota::make(writer, records, desired, used, was_late).await
            }
            Step::ApplyQuota {
                desired,
                used: None,
            } => objects::apply(writer, records, desired, &Guard::ByName)
                .await
                .map(drop),
            Step::Delete(id, guard) => objects::delete(writer, &snapshot.owner, id, guard).await,
            Step::Patch(id, patch) => writer
                .write(id, Write::Patch(patch.clone()))
                .await
                .map(drop),
            Step::MarkNamespace(metadata) => records.mark_namespace(writer, metadata.clone()).await,
            Step::PatchOwner(patch) => records.patch_owner(writer, patch.clone()).await,
            Step::AddFinalizer => records.add_finalizer(writer).await,
            Step::RemoveFinalizer => records.remove_finalizer(writer).await,
            Step::Reserve(record) => {
                let cluster = &snapshot.cluster.as_ref().ok_or(Error::Stale)?.meta;
                self.shared
                    .ledger
                    .reserve(writer, cluster, snapshot.owner.name(), record)
                    .await
            }
            Step::IssueKubeconfig {
                account_uid,
                ttl,
                site,
            } => self.issue_kubeconfig(account_uid, *ttl, site).await,
            Step::RewriteKubeconfig(site) => {
                let stored = writer.api.get(&snapshot.owner.secret_id()).await?;
                let token = stored
                    .and_then(|secret| SecretFields::of(&secret).token())
                    .ok_or(Error::Stale)?;
                objects::apply(
                    writer,
                    records,
                    &kubeconfig::secret(&snapshot.owner, site, &token),
                    &Guard::Labelled,
                )
                .await
                .map(drop)
            }
            Step::Warn { reason, note } => {
                let notice =
                    Event::new(snapshot, EventType::Warning, reason, note).ok_or(Error::Stale)?;
                self.outbox.publish(writer, notice).await
            }
            Step::Announce { reason, note } => {
                info!(reason, "{note}");
                self.outbox
                    .post(Event::new(snapshot, EventType::Normal, reason, note));
                Ok(())
            }
            Step::Tell { reason, note } => {
                self.outbox
                    .publish(writer, Event::to_members(snapshot, reason, note))
                    .await
            }
            Step::SwitchBindings(closing) => {
                Box::pin(bindings::switch(writer, records, closing)).await
            }
            Step::ReplaceAccounts => Box::pin(accounts::replace_all(writer, records)).await,
            Step::LookUpNames => {
                let account = snapshot.owner.account_id();
                let secret = snapshot.owner.secret_id();
                let found =
                    tokio::join!(writer.api.get_meta(&account), writer.api.get_meta(&secret));
                // A failure leaves the answer to the watches, which report their own.
                self.gathered.lock().are_names_free = Some(matches!(found, (Ok(None), Ok(None))));
                Ok(())
            }
            Step::ListPods => {
                let name = snapshot.owner.name();
                let empty = [(name.into(), snapshot.empty_workload())].into();
                let mut listed = Box::pin(list_pods(&writer.api, empty)).await?;
                self.gathered.lock().workload = listed.remove(name).map(Arc::new);
                Ok(())
            }
            Step::Evict {
                name,
                uid,
                grace,
                force,
            } => self.evict(name, uid, *grace, *force).await,
            Step::DeleteClaim { name, version } => self.delete_claim(name, version).await,
            Step::GatherEvidence => {
                let evidence = Box::pin(gather_evidence(writer.api, snapshot)).await?;
                self.gathered.lock().evidence = Some(Arc::new(evidence));
                Ok(())
            }
            Step::ExpectNone {
                kind,
                namespace,
                selector,
            } => (writer.api.list(*kind, namespace, selector).await? == 0)
                .then_some(())
                .ok_or(Error::Stale),
            Step::DeleteNamespace(namespace) => records.delete_namespace(writer, namespace).await,
        }
    }

    async fn evict(self, name: &str, uid: &str, grace: i64, force: bool) -> Result<()> {
        let snapshot = self.records.snapshot;
        if pods::evict(
            self.writer,
            &snapshot.owner.child(Kind::Pod, name),
            uid,
            grace,
            force,
        )
        .await?
        {
            info!(pod = name, "evicted a pod");
            self.metrics.evictions_in(self.writer.federation).inc();
            let note =
                format!("Pod {name} is evicted, because the notice to fit the grant has ended.");
            self.outbox
                .post(Some(Event::to_members(snapshot, "Evicted", &note)));
        }
        // No other pod goes in the place of one that a PodDisruptionBudget holds for now.
        self.forget(|workload| workload.pods.retain(|pod| pod.uid != uid));
        Ok(())
    }

    async fn delete_claim(self, name: &str, version: &str) -> Result<()> {
        let snapshot = self.records.snapshot;
        if pods::delete_claim(
            self.writer,
            &snapshot.owner.child(Kind::ResourceClaim, name),
            version,
        )
        .await?
        {
            info!(claim = name, "deleted an unused claim");
            let note = format!(
                "ResourceClaim {name}, which no pod uses, is deleted, because the notice to fit the grant has ended."
            );
            self.outbox
                .post(Some(Event::to_members(snapshot, "ClaimDeleted", &note)));
        }
        self.forget(|workload| {
            workload.claims.remove(name);
        });
        Ok(())
    }

    fn forget(self, remove: impl FnOnce(&mut Workload)) {
        if let Some(workload) = &mut self.gathered.lock().workload {
            remove(Arc::make_mut(workload));
        }
    }

    async fn issue_kubeconfig(
        self,
        account_uid: &str,
        ttl: Duration,
        site: &Endpoint,
    ) -> Result<()> {
        let owner = &self.records.snapshot.owner;
        let issued = self
            .writer
            .write(&owner.account_id(), Write::Token(ttl.as_secs()))
            .await;
        let token = &issued
            .map(|answer| {
                answer
                    .status::<Option<TokenRequestStatus>>()
                    .map(|status| status.token)
            })?
            .unwrap_or_default();
        let claims = TokenClaims::of(token).ok_or_else(|| {
            Finding::new(
                Reason::ApiError,
                "The API server issued a token that is not a JWT with an expiry.",
            )
        })?;
        if claims.account_uid != account_uid {
            return Err(Error::Stale);
        }
        let renew_at = Timestamp::now() + claims.renew_after(rand::random());
        let secret = kubeconfig::secret(owner, site, token)
            .annotated(kubeconfig::renewal(token, ttl, renew_at));
        objects::apply(self.writer, self.records, &secret, &Guard::Labelled)
            .await
            .map(drop)
    }
}

/// The proof of a fresh read does not serve here, since it came through the cache.
async fn gather_evidence(api: Api<'_>, snapshot: &Snapshot) -> Result<Evidence> {
    let owner = &snapshot.owner;
    let system = Owner::system(&owner.federation);
    let [cluster_crd, group_crd] =
        [CLUSTER_CRD, GROUP_CRD].map(|name| Kind::CustomResourceDefinition.named(name));
    let cluster = system.id();
    let home = system.namespace_id();
    let names = [LIMITS]
        .into_iter()
        .chain(snapshot.quota(GUARANTEED_QUOTA).map(|_| GUARANTEED_QUOTA));
    let quotas: Vec<_> = names
        .map(|name| owner.child(Kind::ResourceQuota, name))
        .collect();
    // The quotas are read for their use, which the namespace is charged until it is gone.
    let (cluster, home, cluster_crd, group_crd, _) = tokio::try_join!(
        api.get(&cluster),
        api.get(&home),
        api.get_meta(&cluster_crd),
        api.get_meta(&group_crd),
        try_join_all(quotas.iter().map(|quota| api.get(quota)))
    )?;
    Ok(Evidence {
        cluster: cluster.as_ref().map(Federation::of),
        system: Owned::prove(
            &system,
            home.map(|home| Arc::new(Namespace::of(&home))).as_ref(),
        ),
        crds: [cluster_crd, group_crd],
    })
}
