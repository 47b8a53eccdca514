//! Turns the Rust types into CRDs.

use k8s_openapi::Resource;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::condition::{IN_TERM, READY};
use super::group::ClusterNS;
use super::keep::ARGO_CD;
use super::names::annotation;
use super::record::UsageRecord;
use super::schema::DNS_LABEL;
use super::usage::GroupUsage;
use super::version::VERSION;
use super::view::ClusterView;

/// Every CRD.
pub fn crds() -> Vec<CustomResourceDefinition> {
    owner_crds().into_iter().chain(report_crds()).collect()
}

fn owner_crds() -> [CustomResourceDefinition; 2] {
    [
        owner_crd::<ClusterNS>(
            "Namespaced",
            [
                column("CPU", "string", r".status.quota.requests\.cpu"),
                column("Memory", "string", r".status.quota.requests\.memory"),
                column("Devices", "string", ".status.devices"),
                condition("Term", IN_TERM, "reason"),
                column("Until", "string", ".status.until"),
            ],
            [column("Expires", "string", ".status.credentialExpiry")],
        ),
        owner_crd::<Cluster>(
            "Cluster",
            [
                column("Groups", "integer", ".status.groups"),
                column("Max", "integer", ".spec.maxGroups"),
                column("Allocated", "string", ".status.summary"),
            ],
            [
                condition("Term", IN_TERM, "reason"),
                column("Until", "string", ".spec.term.until"),
                column("Parked", "integer", ".status.parkedGroups"),
                column("Shard", "integer", ".status.shard"),
            ],
        ),
    ]
}

fn report_crds() -> [CustomResourceDefinition; 3] {
    let view = [
        column("Site", "string", ".status.site"),
        column("Groups", "integer", ".status.groups"),
        column("Max", "integer", ".status.maxGroups"),
        column("Free", "string", ".status.free"),
        column("Until", "string", ".status.term.until"),
    ];
    let usage = |field| {
        [
            ("Group", "group"),
            ("Month", "month"),
            ("Complete until", "completeUntil"),
        ]
        .map(|(name, key)| column(name, "string", &format!(".{field}.{key}")))
    };
    // With no status subresource, one write makes such an object whole.
    [
        crd::<ClusterView>("Namespaced", &view, schema::<ClusterView>(), Value::Null),
        crd::<GroupUsage>(
            "Namespaced",
            &usage("status"),
            schema::<GroupUsage>(),
            Value::Null,
        ),
        crd::<UsageRecord>(
            "Cluster",
            &usage("spec"),
            schema::<UsageRecord>(),
            Value::Null,
        ),
    ]
}

fn owner_crd<K: Resource + JsonSchema>(
    scope: &str,
    columns: impl IntoIterator<Item = Value>,
    wide: impl IntoIterator<Item = Value>,
) -> CustomResourceDefinition {
    let wide = wide
        .into_iter()
        .chain([condition("Message", READY, "message")])
        .map(|mut column| {
            column["priority"] = 1.into();
            column
        });
    let age = column("Age", "date", ".metadata.creationTimestamp");
    let columns: Vec<_> = [
        condition("Ready", READY, "status"),
        condition("Reason", READY, "reason"),
    ]
    .into_iter()
    .chain(columns)
    .chain([age])
    .chain(wide)
    .collect();
    // Each object's name becomes a namespace's, so it has to be a DNS label.
    let name = json!({"type": "string", "maxLength": 63, "pattern": DNS_LABEL});
    let mut schema = schema::<K>();
    schema["properties"]["metadata"] = json!({"type": "object", "properties": {"name": name}});
    crd::<K>(scope, &columns, schema, json!({"status": {}}))
}

fn crd<K: Resource>(
    scope: &str,
    columns: &[Value],
    schema: Value,
    subresources: Value,
) -> CustomResourceDefinition {
    // Helm never deletes a CRD. Argo CD would, and with it every object of the kind.
    let annotations = json!({annotation::VERSION: VERSION, ARGO_CD.0: ARGO_CD.1});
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
                "subresources": subresources,
                "additionalPrinterColumns": columns,
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    });
    serde_json::from_value(crd).expect("a well-formed CRD")
}

fn column(name: &str, type_: &str, path: &str) -> Value {
    json!({"name": name, "type": type_, "jsonPath": path})
}

fn condition(name: &str, type_: &str, field: &str) -> Value {
    let path = format!(r#".status.conditions[?(@.type=="{type_}")].{field}"#);
    column(name, "string", &path)
}

fn schema<K: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    settings
        .with_transform(RecursiveTransform(tidy))
        .into_generator()
        .into_root_schema_for::<K>()
        .to_value()
}

/// Takes out what the Rust types put in and Kubernetes does not want.
fn tidy(schema: &mut Schema) {
    // Without `nullable` the API server drops a key that has no value, as if it were not there.
    for key in ["nullable", "default", "title"] {
        schema.remove(key);
    }
    if schema
        .get("format")
        .is_some_and(|format| format == "uint32")
    {
        schema.remove("format");
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
}
