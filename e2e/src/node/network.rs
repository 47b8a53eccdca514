//! Real connections between pods, under a network plugin that enforces the controller's NetworkPolicies.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use federation_tests::process::run;
use federation_tests::wait::{PATIENCE, within};
use federation_tests::{Actor, Plane, Value, json, text};

use super::cluster::ADDRESS;
use super::images::{PEER, compiled};

/// Every pod listens on both. Only the first is ever published.
const WEB: u16 = 8080;
const OTHER: u16 = 9090;
const NODE_PORT: u16 = 30080;
const OUTSIDE: &str = "outside";

/// A running pod of `peer.c`.
struct Pod {
    name: String,
    address: String,
    container: String,
}

/// Where a connection comes from.
#[derive(Clone, Copy)]
enum Caller<'a> {
    Pod(&'a Pod),
    /// A host outside the cluster, which is one more private network namespace.
    Outside {
        peer: &'a Path,
    },
}

pub fn keep_apart(plane: &Plane) -> Result<()> {
    let tenancy = plane.register("campus", json!({}));
    tenancy.group("physics", json!({}));
    tenancy.group("biology", json!({}));
    let web = Pod::start(&tenancy.slate, "physics", "web")?;
    let database = Pod::start(&tenancy.slate, "physics", "database")?;
    let stranger = Pod::start(&tenancy.slate, "biology", "stranger")?;
    let monitor = Pod::start(&plane.admin, "default", "monitor")?;
    let stranger = Caller::Pod(&stranger);
    let monitor = Caller::Pod(&monitor);
    add_outside_host()?;
    let peer = &compiled("peer", plane.scratch.path());
    let outside = Caller::Outside { peer };
    let isolate = |value: Value| tenancy.set(json!({"groupDefaults": {"isolateNetwork": value}}));

    // By default only the group's own pods and the site's get in.
    for caller in [stranger, outside] {
        caller.until_refused(&web.address, WEB)?;
        caller.until_refused(&database.address, WEB)?;
    }
    Caller::Pod(&web).until_connected(&database.address, WEB)?;
    monitor.until_connected(&web.address, WEB)?;

    let port = json!({"port": 80, "targetPort": WEB, "nodePort": NODE_PORT});
    // With this traffic policy the pod sees the outside host's address. The node's own would be let in under any policy.
    let service = json!({"type": "NodePort", "externalTrafficPolicy": "Local", "selector": {"app": "web"}, "ports": [port]});
    tenancy
        .slate
        .create("services/physics/web", json!({"spec": service}));
    outside.until_connected(ADDRESS, NODE_PORT)?;
    for caller in [stranger, outside] {
        caller.until_connected(&web.address, WEB)?;
        caller.until_refused(&web.address, OTHER)?;
        caller.until_refused(&database.address, WEB)?;
    }

    isolate(true.into());
    outside.until_refused(ADDRESS, NODE_PORT)?;
    stranger.until_refused(&web.address, WEB)?;
    monitor.until_refused(&web.address, WEB)?;
    Caller::Pod(&web).until_connected(&database.address, WEB)?;

    // This shows that nothing but the policies has refused those connections.
    isolate(false.into());
    for caller in [stranger, outside] {
        caller.until_connected(&web.address, OTHER)?;
        caller.until_connected(&database.address, WEB)?;
    }

    isolate(Value::Null);
    stranger.until_refused(&database.address, WEB)?;
    stranger.until_connected(&web.address, WEB)?;
    tenancy.slate.delete("services/physics/web");
    stranger.until_refused(&web.address, WEB)
}

impl Pod {
    fn start(owner: &Actor, namespace: &str, name: &str) -> Result<Self> {
        // A port that nothing listens on yet would be refused with no policy too.
        let ready = json!({"tcpSocket": {"port": OTHER}, "periodSeconds": 1});
        let container = json!({"name": "main", "image": PEER, "readinessProbe": ready});
        let pod =
            json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}});
        let address = format!("pods/{namespace}/{name}");
        owner.create(&address, pod);
        within(PATIENCE, &format!("{name} listens"), || {
            let status = owner.get(&address)["status"].take();
            let container = &status["containerStatuses"][0];
            let id = text(&container["containerID"]).strip_prefix("containerd://")?;
            (container["ready"] == true).then(|| Self {
                name: name.into(),
                address: text(&status["podIP"]).into(),
                container: id.into(),
            })
        })
    }
}

impl Caller<'_> {
    fn until_connected(self, address: &str, port: u16) -> Result<()> {
        self.until("Connected", address, port)
    }

    /// kube-router rejects what no policy lets in, so a timeout does not count.
    fn until_refused(self, address: &str, port: u16) -> Result<()> {
        self.until("Connection refused", address, port)
    }

    fn until(self, expected: &str, address: &str, port: u16) -> Result<()> {
        let (name, line) = match self {
            Self::Pod(pod) => (
                pod.name.as_str(),
                format!(
                    "ctr --namespace=k8s.io tasks exec --exec-id=try {} /peer",
                    pod.container
                ),
            ),
            Self::Outside { peer } => (
                OUTSIDE,
                format!("ip netns exec {OUTSIDE} {}", peer.display()),
            ),
        };
        let what = format!("{name} gets {expected:?} from {address}:{port}");
        within(PATIENCE, &what, || {
            match run_line(&format!("{line} {address} {port}")) {
                Ok(answer) if answer.trim() == expected => Ok(()),
                other => Err(other),
            }
        })
    }
}

/// It has a link of its own to the node, with addresses from the range for documentation.
fn add_outside_host() -> Result<()> {
    for line in [
        format!("netns add {OUTSIDE}"),
        format!("link add uplink type veth peer name eth0 netns {OUTSIDE}"),
        "address add 192.0.2.1/24 dev uplink".into(),
        "link set uplink up".into(),
        format!("-n {OUTSIDE} address add 192.0.2.2/24 dev eth0"),
        format!("-n {OUTSIDE} link set eth0 up"),
        format!("-n {OUTSIDE} route add default via 192.0.2.1"),
    ] {
        run_line(&format!("ip {line}"))?;
    }
    Ok(())
}

fn run_line(line: &str) -> Result<String> {
    let mut words = line.split(' ');
    run(Command::new(words.next().unwrap_or_default()).args(words))
}
