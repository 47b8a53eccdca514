//! The fixture's control plane, plus containerd, a kubelet, the scheduler, kube-proxy, and kube-router to enforce NetworkPolicies.

use std::fs;
use std::process::Command;

use anyhow::Result;
use federation_tests::plane::NODE;
use federation_tests::process::{Daemon, run};
use federation_tests::programs::program;
use federation_tests::wait::{PATIENCE, within};
use federation_tests::{Actor, Options, Plane, json};
use parking_lot::Mutex;

/// The bridge's address, in the private network that `isolate.sh` makes.
pub const ADDRESS: &str = "10.88.0.1";

pub struct Node {
    daemons: Mutex<Vec<Daemon>>,
    pub plane: Plane,
}

impl Node {
    /// Starts the control plane and containerd.
    pub fn start() -> Result<Self> {
        // Pods reach the API server through the service `kubernetes`, which needs its endpoint.
        let flags = [
            "--endpoint-reconciler-type=lease",
            "--kubelet-preferred-address-types=InternalIP",
        ]
        .map(Into::into)
        .into();
        let node = Self {
            plane: Plane::start(&Options {
                address: Some(ADDRESS.into()),
                api_server_flags: flags,
                ..Options::default()
            })?,
            daemons: Mutex::default(),
        };
        let ipam = json!({"type": "host-local", "subnet": "10.88.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]});
        let bridge = json!({"type": "bridge", "bridge": "cni0", "isGateway": true, "ipam": ipam});
        fs::create_dir("/run/cni")?;
        fs::write(
            "/run/cni/pods.conflist",
            json!({"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}).to_string(),
        )?;
        node.spawn(
            "containerd",
            Command::new("containerd")
                .arg("--config")
                .arg(super::file("containerd.toml")),
        )?;
        within(PATIENCE, "containerd is up", || {
            run(Command::new("ctr").arg("version"))
        })?;
        Ok(node)
    }

    /// Starts the rest, and waits until the node takes pods.
    pub fn join(&self) -> Result<()> {
        let admin = &self.plane.admin;
        let kubelet = self.plane.kubelet();
        let config = json!({
            "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
            "protectKernelDefaults": true, "failSwapOn": false, "cgroupsPerQOS": false, "enforceNodeAllocatable": [],
            "evictionHard": {"memory.available": "1Mi"}, "imageGCHighThresholdPercent": 100, "resolvConf": "",
            "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}}, "authorization": {"mode": "AlwaysAllow"},
        });
        let config = self.plane.scratch.write("kubelet.json", config.to_string());
        let programs = [
            (
                "kubelet",
                &kubelet,
                format!(
                    "--config={config} --hostname-override={NODE} --node-ip={ADDRESS} --container-runtime-endpoint=unix:///run/containerd/containerd.sock"
                ),
            ),
            (
                "kube-scheduler",
                admin,
                "--leader-elect=false --secure-port=0".into(),
            ),
            (
                "kube-proxy",
                admin,
                format!(
                    "--hostname-override={NODE} --conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0"
                ),
            ),
        ];
        for (name, actor, flags) in programs {
            self.spawn_as(actor, name, &flags)?;
        }
        let is_ready = || {
            admin.list("nodes").iter().any(|node| {
                node["spec"]["taints"].is_null()
                    && node["status"]["conditions"]
                        .to_string()
                        .contains("KubeletReady")
            })
        };
        within(PATIENCE, "the node is ready", is_ready).inspect_err(|_| self.explain())?;
        println!("The node is ready");
        // It exits if the node has no address yet.
        let flags = format!(
            "--hostname-override={NODE} --run-firewall --run-router=false --run-service-proxy=false --service-cluster-ip-range=10.96.0.0/16"
        );
        self.spawn_as(admin, "kube-router", &flags)
    }

    /// Prints what may tell why the test failed.
    pub fn explain(&self) {
        self.daemons
            .lock()
            .iter()
            .for_each(|daemon| eprintln!("{}\n", daemon.tail()));
        for line in [
            "kubectl get pods,events --all-namespaces",
            "kubectl logs -n kube-system -l k8s-app=federation-controller",
        ] {
            eprintln!(
                "{}",
                self.plane
                    .admin
                    .run(line)
                    .unwrap_or_else(|error| error.to_string())
            );
        }
    }

    fn spawn_as(&self, actor: &Actor, name: &str, flags: &str) -> Result<()> {
        let mut command = actor.command(program(name)?);
        command.args(["--kubeconfig", actor.kubeconfig()]);
        self.spawn(name, command.args(flags.split(' ')))
    }

    fn spawn(&self, name: &str, command: &mut Command) -> Result<()> {
        self.daemons
            .lock()
            .push(Daemon::spawn(command, self.plane.scratch.path(), name)?);
        Ok(())
    }
}
