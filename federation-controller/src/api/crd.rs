//! Turns the Rust types into CRDs.

use k8s_openapi::Resource;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::group::ClusterNS;
use super::names::annotation;
use super::schema::DNS_LABEL;
use super::version::VERSION;

/// The CRDs of `ClusterNS` and `Cluster`.
pub fn crds() -> [CustomResourceDefinition; 2] {
    [
        crd::<ClusterNS>(
            "Namespaced",
            [
                column("CPU", "string", r".status.quota.requests\.cpu"),
                column("Memory", "string", r".status.quota.requests\.memory"),
            ],
            [column("Expires", "string", ".status.credentialExpiry")],
        ),
        crd::<Cluster>(
            "Cluster",
            [
                column("Groups", "integer", ".status.groups"),
                column("Max", "integer", ".spec.maxGroups"),
                column("Allocated", "string", ".status.summary"),
            ],
            [column("Parked", "integer", ".status.parkedGroups"), column("Shard", "integer", ".status.shard")],
        ),
    ]
}

fn crd<K: Resource + JsonSchema>(
    scope: &str,
    columns: impl IntoIterator<Item = Value>,
    wide: impl IntoIterator<Item = Value>,
) -> CustomResourceDefinition {
    let ready = |name, field| column(name, "string", &format!(r#".status.conditions[?(@.type=="Ready")].{field}"#));
    let wide = wide.into_iter().chain([ready("Message", "message")]).map(|mut column| {
        column["priority"] = 1.into();
        column
    });
    let age = column("Age", "date", ".metadata.creationTimestamp");
    let columns: Vec<_> = [ready("Ready", "status"), ready("Reason", "reason")]
        .into_iter()
        .chain(columns)
        .chain([age])
        .chain(wide)
        .collect();
    // Helm never deletes a CRD. Argo CD would, and with it every object of the kind.
    let annotations =
        json!({annotation::VERSION: VERSION, "argocd.argoproj.io/sync-options": "Prune=false,Delete=false"});
    let crd = json!({
        "metadata": {"name": format!("{}.{}", K::URL_PATH_SEGMENT, K::GROUP), "annotations": annotations},
        "spec": {
            "group": K::GROUP,
            "scope": scope,
            "names": {"kind": K::KIND, "plural": K::URL_PATH_SEGMENT, "singular": K::KIND.to_lowercase()},
            "versions": [{
                "name": K::VERSION,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": columns,
                "schema": {"openAPIV3Schema": schema::<K>()},
            }],
        },
    });
    serde_json::from_value(crd).expect("a well-formed CRD")
}

fn column(name: &str, type_: &str, path: &str) -> Value {
    json!({"name": name, "type": type_, "jsonPath": path})
}

fn schema<K: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema =
        settings.with_transform(RecursiveTransform(tidy)).into_generator().into_root_schema_for::<K>().to_value();
    // Each object's name becomes a namespace's, so it has to be a DNS label.
    let name = json!({"type": "string", "maxLength": 63, "pattern": DNS_LABEL});
    schema["properties"]["metadata"] = json!({"type": "object", "properties": {"name": name}});
    schema
}

/// Takes out what the Rust types put in and Kubernetes does not want.
fn tidy(schema: &mut Schema) {
    // Without `nullable` the API server drops a key that has no value, as if it were not there.
    ["nullable", "default", "title"].into_iter().for_each(|key| drop(schema.remove(key)));
    if schema.get("format").is_some_and(|format| format == "uint32") {
        schema.remove("format");
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
}
