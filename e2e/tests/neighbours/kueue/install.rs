//! The real Kueue, installed from the manifests in its Go module and run as a process under its own account.

use std::fs;

use federation_tests::actor::decode;
use federation_tests::manifests::with;
use federation_tests::process::{Daemon, free_port};
use federation_tests::programs::go::Module;
use federation_tests::{Actor, Site, Value, eventually, json, text};

const NAMESPACE: &str = "kueue-system";

pub struct Kueue {
    account: Actor,
    admin: Actor,
    webhook_port: u16,
    process: Option<Daemon>,
}

fn module() -> Module {
    Module::find("kueue").expect("tests/go/kueue")
}

impl Kueue {
    /// Builds the program. That can take minutes, so it comes before a control plane is started.
    pub fn build() {
        module().program("kueue").unwrap();
    }

    pub fn install(site: &Site) -> Self {
        let admin = site.admin.clone();
        let webhook_port = free_port();
        let source = module().source_of("sigs.k8s.io/kueue").unwrap();
        let rendered = admin
            .run(&format!(
                "kubectl create --dry-run=client --validate=false -o json -k {}/config/default",
                source.display()
            ))
            .unwrap();
        let objects = serde_json::Deserializer::from_str(&rendered).into_iter::<Value>();
        let items: Value = objects
            .filter_map(|object| on_loopback(object.unwrap(), webhook_port))
            .collect();
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        admin.submit("create", &list.to_string()).unwrap();
        Self {
            account: admin.as_account(NAMESPACE, "kueue-controller-manager"),
            admin,
            webhook_port,
            process: None,
        }
    }

    /// Starts or restarts Kueue, with these settings laid over its defaults.
    pub fn start(&mut self, settings: Value) {
        self.process = None;
        let scratch = &self.admin.endpoint.scratch;
        let certificates = scratch.path().join("kueue");
        fs::create_dir_all(&certificates).unwrap();
        let own = json!({
            "apiVersion": "config.kueue.x-k8s.io/v1beta2",
            "kind": "Configuration",
            "namespace": NAMESPACE,
            "webhook": {"host": "127.0.0.1", "port": self.webhook_port, "certDir": certificates},
            "health": {"healthProbeBindAddress": "0"},
            "metrics": {"bindAddress": "0"},
            "leaderElection": {"leaderElect": false},
            "integrations": {"frameworks": ["batch/job", "pod"]},
            "featureGates": {"VisibilityOnDemand": false},
        });
        let config = scratch.write("kueue.yaml", with(own, settings).to_string());
        let mut command = self.account.command(module().program("kueue").unwrap());
        let process = Daemon::spawn(command.args(["--config", &config]), scratch.path(), "kueue");
        let process = self.process.insert(process.unwrap());

        // Kueue puts its certificate in a Secret, and waits for a kubelet to mount that.
        let address = format!("secrets/{NAMESPACE}/kueue-webhook-server-cert");
        let secret = eventually("Kueue has made its certificate", || {
            let secret = self.admin.get(&address)["data"].take();
            let is_made = secret["tls.crt"].is_string();
            is_made.then_some(secret).ok_or_else(|| process.tail())
        });
        for file in ["tls.key", "tls.crt"] {
            if !certificates.join(file).exists() {
                let partial = scratch.write("kueue/partial", decode(text(&secret[file])));
                fs::rename(partial, certificates.join(file)).unwrap();
            }
        }
        let flavor = json!({"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "ResourceFlavor", "metadata": {"name": "probe"}});
        let path = "/apis/kueue.x-k8s.io/v1beta2/resourceflavors?dryRun=All";
        eventually("Kueue's webhooks answer", || {
            let answer = self.admin.request("POST", path, &flavor);
            // Until the API server knows the webhooks, it admits the flavor without their finalizer.
            let is_served = answer.is_ok_and(|made| made["metadata"]["finalizers"].is_array());
            is_served.then_some(()).ok_or_else(|| process.tail())
        });
    }
}

/// Points the API server at the process. What only a pod of Kueue could serve is left out.
fn on_loopback(mut object: Value, port: u16) -> Option<Value> {
    match text(&object["kind"]) {
        "APIService" | "Deployment" => return None,
        "Service" => object["spec"] = json!({"type": "ExternalName", "externalName": "localhost"}),
        _ => {}
    }
    if let Some(service) = object.pointer_mut("/spec/conversion/webhook/clientConfig/service") {
        service["port"] = port.into();
    }
    let webhooks = object.get_mut("webhooks").and_then(Value::as_array_mut);
    for webhook in webhooks.into_iter().flatten() {
        webhook["clientConfig"]["service"]["port"] = port.into();
    }
    Some(object)
}
