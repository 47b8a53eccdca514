//! etcd, kube-apiserver and kube-controller-manager, on loopback.

use std::fs;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};

use crate::actor::{Actor, Endpoint};
use crate::audit::{self, AuditLog};
use crate::process::{Daemon, Scratch, free_port, run};
use crate::programs::program;
use crate::sharing::{self, Place};
use crate::wait::{PATIENCE, within};

/// The user whose requests are in the audit log besides the controller's. It is an admin.
pub const AUDITED: &str = "audited";
/// The node that [`Plane::kubelet`] may register.
pub const NODE: &str = "node";
/// The driver of [`Plane::add_devices`].
pub const DRIVER: &str = "gpu.example.org";
/// It only reports on the policies, and builds the API server's whole schema for that.
const UNNEEDED: &str = "validatingadmissionpolicy-status-controller";
pub const CONTROLLER_USER: &str = "system:serviceaccount:kube-system:federation-controller";

#[derive(Clone, Default)]
pub struct Options {
    /// As in production: etcd syncs to disk, and there is no audit log.
    pub benchmark: bool,
    /// An address to serve on in place of loopback's.
    pub address: Option<String>,
    pub api_server_flags: Vec<String>,
    pub manager_flags: Vec<String>,
}

impl Options {
    /// For tests whose nodes have no kubelet, and would be tainted for that.
    pub fn with_idle_nodes(api_server_flags: &[&str]) -> Self {
        let api_server_flags = api_server_flags.iter().map(|&flag| flag.into()).collect();
        Self {
            api_server_flags,
            manager_flags: vec!["--controllers=*,-nodelifecycle".into()],
            ..Self::default()
        }
    }
}

pub struct Plane {
    // Fields drop in this order: the processes before their folder.
    manager: Mutex<Option<Daemon>>,
    api_server: Mutex<Option<Daemon>>,
    etcd: Mutex<Daemon>,
    /// For clients, and for peers.
    etcd_urls: [String; 2],
    pub admin: Actor,
    pub scratch: Arc<Scratch>,
    api_server_flags: Vec<String>,
    manager_flags: Vec<String>,
    secret: String,
    is_benchmark: bool,
    pub(crate) audit_log: Mutex<AuditLog>,
    place: Option<Place>,
}

impl Plane {
    /// Waits for its turn: see [`sharing`].
    pub fn start(options: &Options) -> Result<Self> {
        Self::start_in(Some(sharing::place()), options)
    }

    /// The shared site needs no place, and nor do the benchmark's contenders, which take turns by themselves.
    pub fn start_in(place: Option<Place>, options: &Options) -> Result<Self> {
        let scratch = Arc::new(Scratch::new()?);
        let address = options.address.as_deref().unwrap_or("127.0.0.1");
        let port = free_port();
        let ca = issue_certificates(&scratch, address)?;
        let secret = hex::encode(rand::random::<[u8; 16]>());
        let users = ["admin", "manager", AUDITED]
            .map(|user| format!("{user}-{secret},{user},{user},system:masters\n"));
        scratch.write(
            "tokens.csv",
            users.concat() + &format!("kubelet-{secret},system:node:{NODE},kubelet,system:nodes\n"),
        );
        scratch.write("audit.yaml", audit::policy().to_string());

        let etcd_urls = [free_port(), free_port()].map(|port| format!("http://127.0.0.1:{port}"));
        let etcd = start_etcd(&scratch, &etcd_urls, options.benchmark)?;
        let store = &etcd_urls[0];

        let audit = if options.benchmark {
            ""
        } else {
            "--audit-policy-file=audit.yaml --audit-log-path=audit.log --audit-log-maxsize=10000"
        };
        let api_server = format!(
            "--etcd-servers={store} --bind-address={address} --advertise-address={address} --secure-port={port} {audit} \
             --tls-cert-file=server.crt --tls-private-key-file=server.key --token-auth-file=tokens.csv --authorization-mode=Node,RBAC \
             --service-account-issuer=https://kubernetes.default.svc --service-account-key-file=accounts.pub \
             --service-account-signing-key-file=accounts.key --service-cluster-ip-range=10.96.0.0/16 \
             --endpoint-reconciler-type=none --allow-privileged"
        );
        let admin = Actor::new(
            &Endpoint {
                url: format!("https://{address}:{port}"),
                ca,
                scratch: scratch.clone(),
            },
            &format!("admin-{secret}"),
            "default",
        );
        let manager = format!(
            "--kubeconfig={} --root-ca-file=ca.crt --service-account-private-key-file=accounts.key --leader-elect=false \
             --secure-port=0 --controllers=*,-{UNNEEDED} --kube-api-qps=1000 --kube-api-burst=1000",
            admin
                .with_token(&format!("manager-{secret}"), "default")
                .kubeconfig()
        );
        let flags = |own: String, extra: &[String]| {
            own.split_whitespace()
                .map(Into::into)
                .chain(extra.iter().cloned())
                .collect()
        };
        let plane = Self {
            manager: Mutex::default(),
            api_server: Mutex::default(),
            etcd: Mutex::new(etcd),
            etcd_urls,
            admin,
            audit_log: Mutex::new(AuditLog::at(scratch.path().join("audit.log"))),
            scratch,
            api_server_flags: flags(api_server, &options.api_server_flags),
            manager_flags: flags(manager, &options.manager_flags),
            secret,
            is_benchmark: options.benchmark,
            place,
        };
        plane.restart_api_server()?;
        plane.restart_manager()?;
        Ok(plane)
    }

    /// Ends the processes, and hands on their place.
    pub(crate) fn stop(self) -> Option<Place> {
        self.place
    }

    pub(crate) fn etcd_url(&self) -> &str {
        &self.etcd_urls[0]
    }

    /// The ids of the API server and the controller manager.
    pub(crate) fn processes(&self) -> [Option<u32>; 2] {
        [&self.api_server, &self.manager].map(|slot| slot.lock().as_ref().map(Daemon::pid))
    }

    fn restart_manager(&self) -> Result<()> {
        self.launch(
            &self.manager,
            "kube-controller-manager",
            &self.manager_flags,
            || self.admin.exists("configmaps/kube-public/kube-root-ca.crt"),
        )
    }

    /// Signs service accounts' tokens with a new key. The old one is accepted too, until [`Self::retire_old_keys`].
    pub fn add_signing_key(&self) -> Result<()> {
        let key = new_key()?;
        let old = fs::read_to_string(self.scratch.path().join("accounts.pub"))?;
        self.scratch.write("accounts.key", key.serialize_pem());
        self.scratch
            .write("accounts.pub", key.public_key_pem() + &old);
        self.restart_api_server()
            .and_then(|()| self.restart_manager())
    }

    /// Signs them with a new key, and accepts no other.
    pub fn replace_signing_key(&self) -> Result<()> {
        self.scratch
            .write("accounts.key", new_key()?.serialize_pem());
        self.retire_old_keys()
    }

    pub fn retire_old_keys(&self) -> Result<()> {
        let key = KeyPair::from_pem(&fs::read_to_string(
            self.scratch.path().join("accounts.key"),
        )?)?;
        self.scratch.write("accounts.pub", key.public_key_pem());
        // A manager that is still starting exits if the API server is away for long.
        self.restart_api_server()
            .and_then(|()| self.restart_manager())
    }

    pub fn stop_api_server(&self) {
        *self.api_server.lock() = None;
    }

    /// Kills the API server if it runs, and starts it.
    pub fn restart_api_server(&self) -> Result<()> {
        self.restart_api_server_with(&[])
    }

    /// Likewise, with more flags until the next restart.
    pub fn restart_api_server_with(&self, more: &[&str]) -> Result<()> {
        let mut flags = self.api_server_flags.clone();
        flags.extend(more.iter().map(|&flag| flag.into()));
        self.launch(&self.api_server, "kube-apiserver", &flags, || {
            self.admin.request("GET", "/readyz", &Value::Null).is_ok()
        })
    }

    /// Takes a snapshot of etcd, for [`Self::restore_etcd`].
    pub fn save_etcd(&self) -> Result<()> {
        self.etcdctl("snapshot save etcd.snapshot")
    }

    /// Kills the control plane, and starts it on the data of the last snapshot. Resource versions go back with the data.
    pub fn restore_etcd(&self) -> Result<()> {
        *self.manager.lock() = None;
        *self.api_server.lock() = None;
        {
            let mut etcd = self.etcd.lock();
            etcd.signal("KILL");
            within(PATIENCE, "etcd has stopped", || etcd.exit_status())?;
            fs::remove_dir_all(self.scratch.path().join("etcd"))?;
            self.etcdctl("snapshot restore etcd.snapshot --data-dir=etcd")?;
            *etcd = start_etcd(&self.scratch, &self.etcd_urls, self.is_benchmark)?;
        }
        self.restart_api_server()?;
        self.restart_manager()
    }

    fn etcdctl(&self, line: &str) -> Result<()> {
        let mut etcdctl = Command::new(program("etcdctl")?);
        etcdctl
            .env_clear()
            .current_dir(self.scratch.path())
            .args(["--endpoints", &self.etcd_urls[0]]);
        run(etcdctl.args(line.split_whitespace())).map(drop)
    }

    fn launch(
        &self,
        slot: &Mutex<Option<Daemon>>,
        name: &str,
        flags: &[String],
        is_ready: impl Fn() -> bool,
    ) -> Result<()> {
        let mut slot = slot.lock();
        *slot = None;
        let folder = self.scratch.path();
        let mut command = thrifty(name, self.is_benchmark)?;
        let daemon = slot.insert(Daemon::spawn(
            command.args(flags).current_dir(folder),
            folder,
            name,
        )?);
        let mut etcd = self.etcd.lock();
        let waited = within(PATIENCE, &format!("{name} is ready"), || {
            daemon.exit_status().or(etcd.exit_status()).is_some() || is_ready()
        });
        if etcd.exit_status().is_some() {
            bail!("etcd stopped:\n{}", etcd.tail());
        }
        if daemon.exit_status().is_some() {
            bail!("{name} stopped:\n{}", daemon.tail());
        }
        waited.with_context(|| daemon.tail())
    }

    /// A node that is ready as far as the scheduler can tell, and runs nothing.
    pub fn add_node(&self, name: &str, labels: Value, allocatable: Value, taints: Value) {
        let status = json!({"capacity": crate::manifests::with(json!({"pods": "100", "memory": "1Ti"}), allocatable)});
        self.admin.create(
            &format!("nodes/{name}"),
            json!({"metadata": {"labels": labels}, "status": status}),
        );
        self.admin.patch(
            &format!("nodes/{name}"),
            json!({"spec": {"taints": taints}}),
        );
    }

    /// Publishes devices of one model, as a driver on that node would.
    pub fn add_devices(&self, node: &str, model: &str, count: usize) {
        let device = |index| json!({"name": format!("{model}-{index}"), "attributes": {"productName": {"string": model}}});
        let pool =
            json!({"name": format!("{node}-{model}"), "generation": 1, "resourceSliceCount": 1});
        let spec = json!({"driver": DRIVER, "nodeName": node, "pool": pool, "devices": (0..count).map(device).collect::<Value>()});
        self.admin.create(
            &format!("resourceslices/{node}-{model}"),
            json!({"spec": spec}),
        );
    }

    /// It has the API server's feature gates.
    pub fn scheduler(&self) -> Result<Daemon> {
        let mut command = Command::new(program("kube-scheduler")?);
        command.args([
            "--kubeconfig",
            self.admin.kubeconfig(),
            "--leader-elect=false",
            "--secure-port=0",
        ]);
        command.args(
            self.api_server_flags
                .iter()
                .filter(|flag| flag.starts_with("--feature-gates")),
        );
        Daemon::spawn(
            command.current_dir(self.scratch.path()),
            self.scratch.path(),
            "kube-scheduler",
        )
    }

    /// What its three processes have used, in seconds.
    pub fn cpu_time(&self) -> f64 {
        let used =
            |slot: &Mutex<Option<Daemon>>| slot.lock().as_ref().map_or(0.0, Daemon::cpu_time);
        used(&self.api_server) + used(&self.manager) + self.etcd.lock().cpu_time()
    }

    /// An admin whose requests are in the audit log.
    pub fn audited_admin(&self) -> Actor {
        self.admin
            .with_token(&format!("{AUDITED}-{}", self.secret), "default")
    }

    pub fn kubelet(&self) -> Actor {
        self.admin
            .with_token(&format!("kubelet-{}", self.secret), "default")
    }

    /// The requests that the API server has had from a user, in order, since the present test got the plane.
    pub fn requests_of(&self, user: &str) -> Vec<Value> {
        self.audit_log.lock().requests_of(user)
    }
}

/// Settings with which a Go program does the same work in less processor time, since it shares the machine with many others.
/// It collects its garbage a quarter as often, and fewer of its threads look for work. A benchmark keeps Go's defaults.
fn thrifty(name: &str, is_benchmark: bool) -> Result<Command> {
    let mut command = Command::new(program(name)?);
    if !is_benchmark {
        let threads = std::thread::available_parallelism()?.get().div_ceil(2);
        command
            .env("GOGC", "400")
            // Five times a year of usage records would not fit in memory.
            .env("GOMEMLIMIT", "10GiB")
            .env("GOMAXPROCS", threads.to_string());
    }
    Ok(command)
}

fn start_etcd(
    scratch: &Scratch,
    [store, peers]: &[String; 2],
    is_benchmark: bool,
) -> Result<Daemon> {
    let mut etcd = thrifty("etcd", is_benchmark)?;
    etcd.args([
        "--data-dir=etcd",
        "--listen-client-urls",
        store,
        "--advertise-client-urls",
        store,
        "--listen-peer-urls",
        peers,
    ]);
    etcd.args((!is_benchmark).then_some("--unsafe-no-fsync"));
    Daemon::spawn(etcd.current_dir(scratch.path()), scratch.path(), "etcd")
}

fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?)
}

/// Returns the CA's certificate. The server gets a leaf, since rustls refuses a CA as a server.
fn issue_certificates(scratch: &Scratch, address: &str) -> Result<String> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
        .distinguished_name
        .push(DnType::CommonName, "fixture CA");
    let ca = CertifiedIssuer::self_signed(params, new_key()?)?;
    let key = new_key()?;
    let accounts = new_key()?;
    let server = CertificateParams::new([address, "localhost", "10.96.0.1"].map(String::from))?
        .signed_by(&key, &ca)?;
    let files = [
        ("ca.crt", ca.pem()),
        ("server.crt", server.pem()),
        ("server.key", key.serialize_pem()),
        ("accounts.key", accounts.serialize_pem()),
        ("accounts.pub", accounts.public_key_pem()),
    ];
    for (name, pem) in files {
        scratch.write(name, pem);
    }
    Ok(ca.pem())
}
