//! The proof that a snapshot is not just the cache's word. Only this file can make one.
//!
//! The cache decides only whether there is anything to do. So a lagging watch can delay the controller, but cannot
//! make it reopen a suspended namespace or touch one that an admin has taken back.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use super::records::Records;
use crate::controller::ledger::Ledger;
use crate::controller::lender::Lender;
use crate::lending::{RESERVATION_USE, Record};
use crate::plan::observed::{Intent, Snapshot};
use crate::plan::owner::Owner;
use crate::request::{Api, Error, Result, Writer};
use crate::runtime::batch::Batch;

/// The requests that the reconciles of one federation share.
pub struct Shared {
    pub ledger: Ledger,
    /// Of the `Cluster` and the system namespace. Withdrawals have their own, so that they wait for no other's that hangs.
    reads: Batch,
    urgent_reads: Batch,
    /// Whether the controller wrote the last new quota's status before kube-controller-manager did.
    pub(super) was_manager_late: AtomicBool,
}

impl Shared {
    pub fn new(lender: Arc<Lender>) -> Self {
        Self {
            ledger: Ledger::new(lender),
            reads: Batch::default(),
            urgent_reads: Batch::default(),
            was_manager_late: AtomicBool::default(),
        }
    }
}

pub struct Fresh {
    began: Instant,
    /// As the reads left it in the cache.
    seen: Intent,
}

impl Fresh {
    /// Reads the objects that decide what an owner is given into the cache.
    pub async fn read(api: Api<'_>, shared: &Shared, owner: &Owner) -> Result<Self> {
        let began = Instant::now();
        let system = Owner::system(&owner.federation);
        let own = async {
            if owner.group.is_some() {
                read(api, owner).await
            } else {
                Ok(())
            }
        };
        let reads = if api.is_urgent {
            &shared.urgent_reads
        } else {
            &shared.reads
        };
        tokio::try_join!(reads.share(|| read(api, &system)), own)?;
        Ok(Self {
            began,
            seen: Intent::of(&api.cache.lock().snapshot(owner)),
        })
    }

    /// A new group needs no reads. The write of its finalizer shows the `ClusterNS` to be current,
    /// the reservation the `Cluster`, and creating the namespace that it was absent.
    pub async fn by_admission(
        writer: Writer<'_>,
        shared: &Shared,
        records: &Records<'_>,
        record: &Record,
    ) -> Result<Self> {
        let began = Instant::now();
        let snapshot = records.snapshot;
        let cluster = &snapshot.cluster.as_ref().ok_or(Error::Stale)?.meta;
        let reservation = shared
            .ledger
            .reserve(writer, cluster, snapshot.owner.name(), record);
        let (added, reserved) = tokio::join!(records.add_finalizer(writer), reservation);
        added.and(reserved)?;
        Ok(Self {
            began,
            seen: Intent::of(snapshot),
        })
    }

    /// Whether the proof holds for a later snapshot too.
    pub fn covers(&self, snapshot: &Snapshot) -> bool {
        Instant::now() < self.expires() && self.seen.holds_in(snapshot)
    }

    /// Nothing is given after this. Every reservation is made after its proof, and so is used in time or not at all.
    pub fn expires(&self) -> Instant {
        self.began + RESERVATION_USE
    }
}

async fn read(api: Api<'_>, owner: &Owner) -> Result<()> {
    let ids = [owner.id(), owner.namespace_id()];
    // The cache leaves out an object whose deletion it has seen. A restore of etcd can have brought that one back.
    let absorb = async |id| match (api.get(id).await?, api.cached_version(id)) {
        (Some(_), None) => Err(Error::Stale),
        _ => Ok(()),
    };
    tokio::try_join!(absorb(&ids[0]), absorb(&ids[1])).map(drop)
}
