//! Sites as the Go and the NRP controller leave them.

use federation_tests::manifests::{binding, pod, token_secret};
use federation_tests::{Actor, Options, Plane, Value, eventually, json};

pub const GROUPS: [&str; 2] = ["slate-group-atlas", "slate-group-cms"];

#[derive(Clone, Copy, PartialEq)]
pub enum Legacy {
    Go,
    Nrp,
}

pub struct OldSite {
    pub plane: Plane,
    /// The token that SLATE has stored.
    pub slate: Actor,
}

impl Legacy {
    fn names(self) -> [&'static str; 6] {
        match self {
            Self::Go => [
                "federation-controller",
                "slateci.io",
                "v1alpha2",
                "clusters",
                "clusternss",
                "ClusterNS",
            ],
            Self::Nrp => [
                "nrp-controller",
                "nrp-nautilus.io",
                "v1alpha1",
                "clusters.nrp",
                "clusternamespaces",
                "ClusterNamespace",
            ],
        }
    }

    pub fn site(self) -> OldSite {
        let plane = Plane::start(&Options::default()).unwrap();
        let admin = &plane.admin;
        let [_, _, _, clusters, groups, _] = self.names();
        self.install(admin);
        let create = |address: &str, namespace: &str| {
            eventually("the CRD is served", || {
                admin.try_create(
                    address,
                    json!({"spec": {"Namespace": namespace, "Organization": "slate"}}),
                )
            })
        };

        // A restart of the Go controller has made a stray namespace, and pointed the Cluster at it.
        let cluster = if self == Self::Go {
            create(&format!("{clusters}/slate-system"), "slate-system-0")
        } else {
            create(&format!("{clusters}/old-name"), "slate-system")
        };
        admin.create("namespaces/slate-system-0", json!({}));
        let owner = json!({"apiVersion": cluster["apiVersion"], "kind": "Cluster", "name": cluster["metadata"]["name"], "uid": cluster["metadata"]["uid"]});
        admin.create(
            "namespaces/slate-system",
            if self == Self::Nrp {
                json!({"metadata": {"ownerReferences": [owner]}})
            } else {
                json!({})
            },
        );
        admin.create(
            "serviceaccounts/slate-system/slate-system",
            json!({"secrets": [{"name": "slate-system-token-3f9a"}]}),
        );
        admin.create(
            "secrets/slate-system/slate-system-token-3f9a",
            token_secret("slate-system"),
        );
        admin.create(
            "rolebindings/slate-system/slate-system",
            binding("federation-cluster", "", "slate-system"),
        );
        admin.create(
            "clusterrolebindings/slate-system",
            binding("federation-cluster-global", "slate-system", "slate-system"),
        );
        admin.create(
            "clusterrolebindings/long-gone",
            binding("federation-cluster-global", "long-gone", "long-gone"),
        );
        admin.create(
            "clusterrolebindings/ingress-nginx",
            binding("view", "slate-system", "ingress-nginx"),
        );

        // payroll is the site's own, and was hijacked.
        for group in GROUPS.into_iter().chain(["payroll"]) {
            admin.create(&format!("namespaces/{group}"), json!({}));
            create(&format!("{groups}/slate-system/{group}"), group);
            admin.create(
                &format!("rolebindings/{group}/{group}"),
                binding("federation-cluster", "slate-system", "slate-system"),
            );
            admin.create(
                &format!("secrets/{group}/data"),
                json!({"stringData": {"a": "b"}}),
            );
            eventually("a pod runs", || {
                admin.try_create(&format!("pods/{group}/big"), pod(json!({"cpu": "64"})))
            });
        }
        admin.create("namespaces/slate-group-unbound", json!({}));
        create(
            &format!("{groups}/slate-system/slate-group-unbound"),
            "slate-group-unbound",
        );
        let slate = admin.with_token(
            &admin.secret("slate-system", "slate-system-token-3f9a", "token"),
            "slate-system",
        );
        OldSite { plane, slate }
    }

    /// The CRDs, roles and Deployment, applied as its installer does.
    pub fn install(self, admin: &Actor) {
        let [name, group, version, _, plural, kind] = self.names();
        let text = json!({"type": "string"});
        let spec = json!({"type": "object", "required": ["Namespace", "Organization"], "properties": {"Namespace": text, "Organization": text}});
        let versions = json!([{"name": version, "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}}]);
        for (plural, kind, scope) in [
            ("clusters", "Cluster", "Cluster"),
            (plural, kind, "Namespaced"),
        ] {
            let crd = json!({"spec": {"group": group, "scope": scope, "names": {"plural": plural, "kind": kind}, "versions": versions}});
            admin.create(&format!("customresourcedefinitions/{plural}.{group}"), crd);
        }
        let all = |group: &str, resources: Value| json!({"apiGroups": [group], "resources": resources, "verbs": ["*"]});
        let roles = [
            (
                "federation-cluster",
                json!([
                    all(
                        "",
                        json!(["pods", "secrets", "configmaps", "serviceaccounts"])
                    ),
                    all(group, json!([plural]))
                ]),
            ),
            (
                "federation-cluster-global",
                json!([all("apiextensions.k8s.io", json!(["customresourcedefinitions"])), {"apiGroups": [""], "resources": ["nodes", "namespaces"], "verbs": ["get", "list"]}]),
            ),
        ];
        for (name, rules) in roles {
            let metadata = json!({"name": name, "labels": {"slate-federation-role-version": "v2"}});
            admin.submit("apply", &json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": metadata, "rules": rules}).to_string()).unwrap();
        }
        admin.create(&format!("serviceaccounts/kube-system/{name}"), json!({}));
        for binding_name in [name, "federation-binding"] {
            admin.create(
                &format!("clusterrolebindings/{binding_name}"),
                binding("cluster-admin", "kube-system", name),
            );
        }
        let labels = json!({"app.kubernetes.io/name": name});
        let pod = json!({"serviceAccountName": name, "containers": [{"name": name, "image": "old:0.4.4"}]});
        admin.create(&format!("deployments/kube-system/{name}"), json!({"spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}}));
    }
}
