//! A control plane with the chart installed, and the federations registered on it.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use serde_json::{Value, json};

use crate::actor::Actor;
use crate::controller::{Controller, binary};
use crate::manifests::with;
use crate::plane::{Options, Plane};
use crate::sharing::{self, Place};
use crate::wait::{PATIENCE, within};
use crate::{eventually, text, workspace};

pub struct Site {
    /// The chart's account for the controller.
    pub account: Actor,
    pub plane: Arc<Plane>,
}

/// Where a checkout has the chart.
pub const CHART: &str = "charts/federation-controller";

/// The folder of the chart that is tested.
pub fn chart() -> String {
    std::env::var("FEDERATION_CHART")
        .unwrap_or_else(|_| workspace().join(CHART).display().to_string())
}

impl Site {
    /// A site on a new plane, for a test that needs other flags than [`Self::private`] has.
    pub fn start(options: &Options) -> Result<Self> {
        binary()?;
        Self::install(Plane::start(options)?, "helm", &chart(), "")
    }

    /// Installs the chart. There is no kubelet, so its Deployment runs nothing: see [`Self::controller`].
    pub fn install(
        plane: impl Into<Arc<Plane>>,
        helm: &str,
        chart: &str,
        flags: &str,
    ) -> Result<Self> {
        let plane = plane.into();
        let mut install = plane.admin.command_line(&format!(
            "{helm} install federation-controller --namespace kube-system --disable-openapi-validation {flags}"
        ))?;
        crate::process::run(install.arg(chart))?;
        Ok(Self::on(plane))
    }

    /// A plane on which the chart is installed already.
    pub fn on(plane: Arc<Plane>) -> Self {
        Self {
            account: plane
                .admin
                .as_account("kube-system", "federation-controller"),
            plane,
        }
    }

    fn usual(place: Place) -> Result<Self> {
        binary()?;
        let plane = Plane::start_in(Some(place), &Options::with_idle_nodes(&[]))?;
        Self::install(plane, "helm", &chart(), "")
    }

    /// A site for one test alone, with no controller running. It may have served other tests, and has been reset.
    pub fn private() -> Self {
        let [site] = Self::several();
        site
    }

    /// Likewise, for a test that needs more than one.
    pub fn several<const N: usize>() -> [Self; N] {
        sharing::private(|place| Ok(Self::usual(place)?.plane)).map(Self::on)
    }

    /// The site, with a controller, that the tests of this process share. Each keeps to its own names.
    pub fn shared() -> &'static Self {
        &Self::shared_with_controller().0
    }

    pub fn shared_with_controller() -> &'static (Self, Controller) {
        static SHARED: OnceLock<(Site, Controller)> = OnceLock::new();
        sharing::join_shared();
        SHARED.get_or_init(|| {
            let site = Self::usual(sharing::shared_place()).expect("a control plane");
            let controller = site.controller("");
            (site, controller)
        })
    }

    /// Starts a controller with these flags, and waits until it is ready.
    pub fn controller(&self, flags: &str) -> Controller {
        self.spawn_controller(flags)
            .ready()
            .expect("a running controller")
    }

    /// Likewise with no flags at all, as the chart's default values have it.
    pub fn default_controller(&self) -> Controller {
        let start =
            || Controller::spawn(&mut Controller::command_with_defaults(&self.account)?)?.ready();
        start().expect("a running controller")
    }

    /// The arguments that the chart's Deployment gives the controller.
    pub fn chart_flags(&self) -> Vec<String> {
        let mut deployment = self
            .admin
            .get("deployments/kube-system/federation-controller");
        let flags = deployment["spec"]["template"]["spec"]["containers"][0]["args"].take();
        serde_json::from_value(flags).expect("a list of flags")
    }

    /// Like [`Self::controller`], but does not wait.
    pub fn spawn_controller(&self, flags: &str) -> Controller {
        let start = || {
            Controller::spawn(Controller::command(&self.account)?.args(flags.split_whitespace()))
        };
        start().expect("a controller's process")
    }

    /// Lets long keys into a `ClusterNS`, as release 0.6 did, until [`Self::upgrade_chart`].
    pub fn store_long_keys(&self) {
        self.admin
            .delete("validatingadmissionpolicybindings/federation-controller-keys");
        let long = json!({"apiVersion": "slateci.io/v1alpha2", "kind": "ClusterNS", "spec": {"quota": {"x".repeat(400): 1}}});
        self.admin.until_admitted("clusternss/default", &long);
    }

    pub fn upgrade_chart(&self) {
        self.admin
            .run(&format!(
                "helm upgrade federation-controller {} -n kube-system",
                chart()
            ))
            .expect("an upgrade");
    }

    /// Kills a controller with SIGKILL, and deletes its Lease so that the next need not wait for it.
    pub fn crash(&self, controller: Controller) {
        drop(controller);
        let _ = self
            .admin
            .try_delete("leases/kube-system/federation-controller-0");
    }

    /// The controller's requests so far, other than for Leases, watches and dry runs, as "verb path".
    pub fn requests(&self) -> Vec<String> {
        self.audit_log.lock().summaries()
    }
}

impl Deref for Site {
    type Target = Plane;

    fn deref(&self) -> &Plane {
        &self.plane
    }
}

/// A registered federation.
#[derive(Clone)]
pub struct Tenancy {
    pub name: String,
    pub admin: Actor,
    /// The federation's own token.
    pub slate: Actor,
}

impl Plane {
    /// Creates a `Cluster`, and takes its token as SLATE's client does. Unless the spec is null, groups may have any name.
    #[track_caller]
    pub fn register(&self, name: &str, spec: Value) -> Tenancy {
        let spec = with(json!({"namespacePrefix": ""}), spec);
        self.admin
            .create(&format!("clusters/{name}"), json!({"spec": spec}));
        let tenancy = self.tenancy(name);
        eventually("the federation's token works", || {
            tenancy.slate.can_write(name)
        });
        tenancy
    }

    /// Takes the token of a `Cluster` that exists.
    #[track_caller]
    pub fn tenancy(&self, name: &str) -> Tenancy {
        self.admin
            .until_reason(&format!("clusters/{name}"), "Provisioned");
        let account = self.admin.get(&format!("serviceaccounts/{name}/{name}"));
        let token = self
            .admin
            .secret(name, text(&account["secrets"][0]["name"]), "token");
        Tenancy {
            name: name.into(),
            admin: self.admin.clone(),
            slate: self.admin.with_token(&token, name),
        }
    }
}

impl Tenancy {
    pub fn cluster(&self) -> String {
        format!("clusters/{}", self.name)
    }

    pub fn address(&self, group: &str) -> String {
        format!("clusternss/{}/{group}", self.name)
    }

    /// The site admin changes the `Cluster`'s spec.
    #[track_caller]
    pub fn set(&self, spec: Value) {
        self.admin.patch(&self.cluster(), json!({"spec": spec}));
    }

    /// The federation asks for a group.
    #[track_caller]
    pub fn ask(&self, group: &str, spec: Value) {
        self.slate
            .create(&self.address(group), json!({"spec": spec}));
    }

    /// The federation changes a group's spec.
    #[track_caller]
    pub fn change(&self, group: &str, spec: Value) {
        self.slate
            .patch(&self.address(group), json!({"spec": spec}));
    }

    /// Waits until the group's condition has this reason, and returns its message.
    #[track_caller]
    pub fn until(&self, group: &str, reason: &str) -> String {
        self.admin.until_reason(&self.address(group), reason)
    }

    /// Asks for a group, and waits until the federation can work in it.
    #[track_caller]
    pub fn group(&self, group: &str, spec: Value) {
        self.ask(group, spec);
        self.until(group, "Provisioned");
        eventually("the namespace is usable", || {
            self.slate.can_write(group)
                && self
                    .admin
                    .exists(&format!("serviceaccounts/{group}/default"))
        });
    }

    /// Someone who holds the group's kubeconfig as it is now.
    pub fn member(&self, group: &str) -> Actor {
        let config: Value = serde_saphyr::from_str(&self.admin.secret(
            &self.name,
            &format!("{group}-kubeconfig"),
            "kubeconfig",
        ))
        .expect("a kubeconfig");
        self.admin
            .with_token(text(&config["users"][0]["user"]["token"]), group)
    }

    /// The group's ResourceQuota, as its spec has it.
    pub fn hard(&self, group: &str) -> Value {
        self.admin.get(&format!("resourcequotas/{group}/slate"))["spec"]["hard"].clone()
    }

    /// Waits until admission enforces exactly this quota.
    #[track_caller]
    pub fn until_hard(&self, group: &str, hard: Value) {
        self.admin
            .until(&format!("resourcequotas/{group}/slate"), |quota| {
                quota["spec"]["hard"] == hard && quota["status"]["hard"] == hard
            });
    }

    /// Waits until the namespace is parked, and checks that the federation is then shut out.
    #[track_caller]
    pub fn until_parked(&self, namespace: &str) {
        let parked = self
            .admin
            .until(&format!("namespaces/{namespace}"), |namespace| {
                namespace["metadata"]["labels"]["slateci.io/parked"] == "true"
            });
        assert_eq!(parked["status"]["phase"], "Active");
        eventually("the federation is shut out", || {
            !self.slate.can_read(namespace)
        });
    }

    /// Waits for an Event with this reason on the `Cluster` or a group, and returns it.
    #[track_caller]
    pub fn until_event(&self, object: &str, reason: &str) -> Value {
        let address = format!("events?fieldSelector=involvedObject.name={object},reason={reason}");
        // A busy controller sends two Events a second, and those of other tests may be ahead.
        within(4 * PATIENCE, "there is such an Event", || {
            self.admin.list(&address).pop()
        })
        .expect(&address)
    }
}
