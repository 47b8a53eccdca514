//! Argo CD's application controller and repo server, with Redis, as processes beside a control plane.

use std::env;
use std::net::TcpStream;
use std::process::Command;

use federation_tests::controller::binary;
use federation_tests::process::{Daemon, free_port, run};
use federation_tests::programs::program;
use federation_tests::{Actor, Value, assert_has, eventually, json};

const NAMESPACE: &str = "argocd";
const API: &str = "/apis/argoproj.io/v1alpha1/namespaces/argocd";

/// Runs the calling test again in a network namespace that has only loopback, and does `work` there.
/// Argo CD's controller serves its metrics on every address, and has no flag against that.
pub fn on_loopback_only(work: impl FnOnce()) {
    const IS_INSIDE: &str = "FEDERATION_PRIVATE_NETWORK";
    if env::var_os(IS_INSIDE).is_some() {
        return work();
    }
    for name in ["argocd", "etcd", "kube-apiserver", "kubectl", "helm3"] {
        program(name).unwrap();
    }
    let mut again = Command::new("unshare");
    again
        .args(["--map-root-user", "--net", "sh", "-ec"])
        .arg(r#"ip link set lo up; exec "$0" --exact "$1""#)
        .arg(env::current_exe().unwrap())
        .arg(std::thread::current().name().expect("the test's name"))
        .env(IS_INSIDE, "true")
        .env("FEDERATION_CONTROLLER", binary().unwrap());
    let output = run(&mut again).unwrap_or_else(|error| panic!("{error:#}"));
    assert_has(&output, &["1 passed"]);
}

pub struct ArgoCd {
    admin: Actor,
    daemons: Vec<Daemon>,
}

impl ArgoCd {
    pub fn start(admin: &Actor) -> Self {
        configure(admin);
        let mut argo = Self {
            admin: admin.clone(),
            daemons: Vec::new(),
        };
        let [redis, repo_server] = [free_port(), free_port()];
        let mut command = admin.command("redis-server");
        command.args(["--bind", "127.0.0.1", "--save", "", "--port"]);
        argo.serve("redis-server", command.arg(redis.to_string()), redis);

        let flags = format!(
            "--address=127.0.0.1 --port={repo_server} --disable-tls --redis=127.0.0.1:{redis} \
             --metrics-address=127.0.0.1 --metrics-port={}",
            free_port()
        );
        let name = "argocd-repo-server";
        argo.serve(name, &mut part(admin, name, &flags), repo_server);

        let metrics = free_port();
        let flags = format!(
            "--namespace={NAMESPACE} --repo-server=127.0.0.1:{repo_server} --repo-server-plaintext \
             --redis=127.0.0.1:{redis} --metrics-port={metrics} --self-heal-backoff-cap-seconds=5"
        );
        let name = "argocd-application-controller";
        argo.serve(name, &mut part(admin, name, &flags), metrics);
        argo
    }

    fn serve(&mut self, name: &str, command: &mut Command, port: u16) {
        let folder = self.admin.endpoint.scratch.path();
        self.daemons
            .push(Daemon::spawn(command, folder, name).unwrap());
        eventually(&format!("{name} listens"), || {
            TcpStream::connect(("127.0.0.1", port))
        });
    }

    /// Creates an Application whose deletion deletes what it has made.
    pub fn create(&self, name: &str, source: &Value, automated: Value) {
        let application = json!({
            "apiVersion": "argoproj.io/v1alpha1", "kind": "Application",
            "metadata": {"name": name, "finalizers": ["resources-finalizer.argocd.argoproj.io"]},
            "spec": {
                "project": "default", "source": source, "syncPolicy": {"automated": automated},
                "destination": {"server": self.admin.endpoint.url, "namespace": "kube-system"},
            },
        });
        let path = format!("{API}/applications");
        self.admin.request("POST", &path, &application).unwrap();
    }

    /// Deletes an Application, and waits until Argo CD has done with its objects.
    #[track_caller]
    pub fn delete(&self, name: &str) {
        let request = |method| self.admin.request(method, &path_of(name), &Value::Null);
        request("DELETE").unwrap();
        eventually("the Application is gone", || {
            request("GET").is_err_and(|refusal| refusal.code == 404)
        });
    }

    /// Tells Argo CD of a commit, as a webhook would, and waits until it has applied it. Returns the result of that sync.
    #[track_caller]
    pub fn until_applied(&self, name: &str, commit: &str) -> Value {
        self.refresh(name);
        eventually("the commit is applied", || {
            let mut status = self.status(name);
            let operation = &mut status["operationState"];
            if operation["phase"] == "Succeeded" && operation["syncResult"]["revision"] == commit {
                return Ok(operation["syncResult"].take());
            }
            let phase = operation["phase"].take();
            let message = operation["message"].take();
            Err(format!("{phase}: {message}; {}", status["conditions"]))
        })
    }

    /// Waits until a new comparison with git finds exactly these objects out of sync, as `Kind/name`.
    #[track_caller]
    pub fn until_out_of_sync(&self, name: &str, expected: &[&str]) {
        self.refresh(name);
        eventually(&format!("only {expected:?} is out of sync"), || {
            let status = self.status(name);
            let resources = status["resources"].as_array().into_iter().flatten();
            let differing: Vec<_> = resources
                .filter(|resource| resource["status"] != "Synced")
                .map(|resource| format!("{}/{}", resource["kind"], resource["name"]))
                .map(|address| address.replace('"', ""))
                .collect();
            let is_synced = status["sync"]["status"] == "Synced";
            if differing == expected && is_synced == expected.is_empty() {
                Ok(())
            } else {
                Err(differing)
            }
        });
    }

    /// Argo CD removes the annotation when it has compared anew.
    #[track_caller]
    fn refresh(&self, name: &str) {
        const REFRESH: &str = "argocd.argoproj.io/refresh";
        let patch = json!({"metadata": {"annotations": {REFRESH: "normal"}}});
        self.admin.request("PATCH", &path_of(name), &patch).unwrap();
        eventually("Argo CD has compared", || {
            self.application(name)["metadata"]["annotations"][REFRESH].is_null()
        });
    }

    fn status(&self, name: &str) -> Value {
        self.application(name)["status"].take()
    }

    fn application(&self, name: &str) -> Value {
        let answer = self.admin.request("GET", &path_of(name), &Value::Null);
        answer.expect("the Application")
    }
}

impl Drop for ArgoCd {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for daemon in &self.daemons {
                eprintln!("--- a log of Argo CD's ends:\n{}", daemon.tail());
            }
        }
    }
}

fn path_of(application: &str) -> String {
    format!("{API}/applications/{application}")
}

/// The one binary is each of Argo CD's programs. It renders charts with Helm 3, and keeps its files in the scratch folder.
fn part(admin: &Actor, name: &str, flags: &str) -> Command {
    let helm = program("helm3").unwrap();
    let scratch = admin.endpoint.scratch.path();
    let inherited = env::var_os("PATH").unwrap_or_default();
    let folders = helm.parent().map(Into::into).into_iter();
    let path = env::join_paths(folders.chain(env::split_paths(&inherited))).unwrap();
    let mut command = admin.command(program("argocd").unwrap());
    command
        .args(flags.split_whitespace())
        .args(["--logformat=text", "--loglevel=warn"])
        .env("PATH", path)
        .env("TMPDIR", scratch)
        .env("ARGOCD_BINARY_NAME", name)
        .env("ARGOCD_GPG_ENABLED", "false")
        .env("ARGOCD_ASK_PASS_SOCK", scratch.join("ask-pass.sock"))
        .env("ARGOCD_PLUGINSOCKFILEPATH", scratch.join("no-plugins"));
    command
}

/// What Argo CD's own manifests would bring. The package has none, so these CRDs take any fields.
fn configure(admin: &Actor) {
    for (plural, kind) in [
        ("applications", "Application"),
        ("appprojects", "AppProject"),
    ] {
        let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let spec = json!({
            "group": "argoproj.io", "scope": "Namespaced", "names": {"plural": plural, "kind": kind},
            "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        });
        let address = format!("customresourcedefinitions/{plural}.argoproj.io");
        admin.create(&address, json!({"spec": spec}));
        eventually("it is served", || {
            admin.request("GET", &format!("{API}/{plural}"), &Value::Null)
        });
    }
    admin.create(&format!("namespaces/{NAMESPACE}"), json!({}));
    let metadata = json!({"labels": {"app.kubernetes.io/part-of": "argocd"}});
    admin.create(
        &format!("configmaps/{NAMESPACE}/argocd-cm"),
        json!({"metadata": metadata, "data": {"cluster.inClusterEnabled": "false"}}),
    );
    admin.create(
        &format!("secrets/{NAMESPACE}/argocd-secret"),
        json!({"metadata": metadata, "stringData": {"server.secretkey": "unused"}}),
    );
    let kubeconfig = std::fs::read_to_string(admin.kubeconfig()).unwrap();
    let kubeconfig: Value = serde_saphyr::from_str(&kubeconfig).unwrap();
    let tls = json!({"caData": kubeconfig["clusters"][0]["cluster"]["certificate-authority-data"]});
    let config = json!({"bearerToken": admin.token, "tlsClientConfig": tls});
    admin.create(
        &format!("secrets/{NAMESPACE}/site"),
        json!({
            "metadata": {"labels": {"argocd.argoproj.io/secret-type": "cluster"}},
            "stringData": {"name": "site", "server": admin.endpoint.url, "config": config.to_string()},
        }),
    );
    let project = json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": {"name": "default"},
        "spec": {
            "sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}],
            "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
        },
    });
    let projects = format!("{API}/appprojects");
    admin.request("POST", &projects, &project).unwrap();
}
