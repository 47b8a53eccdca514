//! Schemas by which the API server itself refuses what Kubernetes would refuse later, or what is not the site's to set.

use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

pub const DNS_LABEL: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";
const DNS_SUBDOMAIN: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";
const LABEL_VALUE: &str = "^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$";
/// A key of a label, an annotation or a taint. The lengths are checked beside it.
const QUALIFIED_NAME: &str = "^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$";

fn key_rule() -> Value {
    json!({
        "rule": format!("self.all(key, key.matches('{QUALIFIED_NAME}') && key.indexOf('/') <= 253)"),
        "message": "each key must be a name of at most 63 letters, digits, dashes, dots and underscores, with or without a prefix such as example.org/",
    })
}

fn namespace_marks(values: Value) -> Schema {
    let reserved = json!({
        "rule": "self.all(key, !key.matches('^(([^/]*[.])?slateci[.]io/|pod-security[.]kubernetes[.]io/|app[.]kubernetes[.]io/managed-by$|kubernetes[.]io/metadata[.]name$)'))",
        "message": "keys under slateci.io/ and pod-security.kubernetes.io/, app.kubernetes.io/managed-by and kubernetes.io/metadata.name are reserved; for pod security set podSecurity",
    });
    json_schema!({"type": "object", "maxProperties": 32, "additionalProperties": values, "x-kubernetes-validations": [key_rule(), reserved]})
}

fn label_value() -> Value {
    json!({"type": "string", "maxLength": 63, "pattern": LABEL_VALUE})
}

pub fn namespace_labels(_: &mut SchemaGenerator) -> Schema {
    namespace_marks(label_value())
}

/// Two such maps must fit in the 256 KiB that Kubernetes allows a namespace's annotations.
pub fn namespace_annotations(_: &mut SchemaGenerator) -> Schema {
    namespace_marks(json!({"type": "string", "maxLength": 2048}))
}

/// Namespaces, addresses and ranges.
pub fn peers(_: &mut SchemaGenerator) -> Schema {
    list(63, &format!("{DNS_LABEL}|{}", address_or_range()))
}

pub fn node_labels(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "maxProperties": 32, "additionalProperties": label_value(), "x-kubernetes-validations": [key_rule()]})
}

pub fn qualified_names(_: &mut SchemaGenerator) -> Schema {
    allow_list(317, QUALIFIED_NAME)
}

pub fn class_name(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "string", "maxLength": 253, "pattern": DNS_SUBDOMAIN})
}

pub fn class_names(_: &mut SchemaGenerator) -> Schema {
    allow_list(253, DNS_SUBDOMAIN)
}

/// An Ingress's annotation can name a class that is no object, such as `HAProxy` or `azure/application-gateway`.
pub fn ingress_classes(_: &mut SchemaGenerator) -> Schema {
    allow_list(253, "^[A-Za-z0-9][-A-Za-z0-9_./]*$")
}

/// They are fields of a volume, and one in another spelling would allow nothing.
pub fn volume_types(_: &mut SchemaGenerator) -> Schema {
    let types = "* awsElasticBlockStore azureDisk azureFile cephfs cinder configMap csi downwardAPI emptyDir ephemeral fc \
        flexVolume flocker gcePersistentDisk gitRepo glusterfs hostPath image iscsi nfs persistentVolumeClaim \
        photonPersistentDisk portworxVolume projected quobyte rbd scaleIO secret storageos vsphereVolume";
    let types: Vec<_> = types.split(' ').collect();
    json_schema!({"type": "array", "maxItems": 64, "items": {"type": "string", "enum": types}})
}

/// The host is required, since `nginx` could mean an image or an account.
pub fn registries(_: &mut SchemaGenerator) -> Schema {
    allow_list(
        253,
        "^(localhost(:[0-9]+)?|[-A-Za-z0-9]+(([.][-A-Za-z0-9]+)+(:[0-9]+)?|:[0-9]+))(/[a-z0-9][-a-z0-9_.]*)*/?$",
    )
}

pub fn hosts(_: &mut SchemaGenerator) -> Schema {
    allow_list(
        253,
        "^([-A-Za-z0-9]|[{]group[}])+([.]([-A-Za-z0-9]|[{]group[}])+)*$",
    )
}

pub fn addresses(_: &mut SchemaGenerator) -> Schema {
    allow_list(43, &address_or_range())
}

fn address_or_range() -> String {
    let octet = "(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])";
    format!(
        "^({octet}([.]{octet}){{3}}(/(3[0-2]|[12]?[0-9]))?|[0-9a-fA-F]{{0,4}}(:[0-9a-fA-F]{{0,4}}){{2,7}}(/(12[0-8]|1[01][0-9]|[1-9]?[0-9]))?)$"
    )
}

/// A rule that fails with an error shows no `messageExpression`, so the text is checked before it is read as a time.
const DAY: &str = "[0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)";
const LEAP_DAY: &str = "([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29";
const TIME: &str = "T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2})";

fn is_day_or_time(text: &str) -> String {
    format!("{text}.matches('^({DAY}|{LEAP_DAY})({TIME})?$')")
}

pub fn day_or_time(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "string", "maxLength": 40, "x-kubernetes-validations": [{
        "rule": is_day_or_time("self"),
        "messageExpression": "self + ' must be a day in the form 2027-06-30 that exists, or a time in the form 2027-06-30T17:00:00Z'",
    }]})
}

/// A `Cluster` can have so many windows that the API server would find a rule for each too costly. A pattern costs it nothing.
pub fn window_date(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "string", "maxLength": 40, "pattern": format!("^({DAY}|{LEAP_DAY})({TIME})?$")})
}

pub fn weekdays(_: &mut SchemaGenerator) -> Schema {
    let day = "(mon|tues?|wed|thu|thurs?|fri|sat|sun|(mon|tues|wednes|thurs|fri|satur|sun)day)";
    json_schema!({"type": "array", "maxItems": 7, "items": {"type": "string", "pattern": format!("(?i)^{day}(-{day})?$")}})
}

pub fn time_of_day(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "string", "pattern": "^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)(:00)?$"})
}

pub fn term_rules() -> Value {
    let [from, until] = ["self.from", "self.until"].map(is_day_or_time);
    json!([{
        "rule": format!(
            "!has(self.from) || !has(self.until) || !{from} || !{until} \
             || timestamp(size(self.from) == 10 ? self.from + 'T00:00:00Z' : self.from) \
             < timestamp(size(self.until) == 10 ? self.until + 'T23:59:59.999Z' : self.until)"
        ),
        "messageExpression": "'the term would end (until: ' + self.until + ') before it starts (from: ' + self.from + ')'",
    }])
}

pub fn members(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "maxProperties": 1000,
        "additionalProperties": {"type": "string", "enum": ["None", "View", "Edit", "Admin"]},
        "x-kubernetes-validations": [
            {"rule": "self.all(name, !name.startsWith('system:'))", "message": "names that start with system: are Kubernetes' own, and are refused"},
            {"rule": "self.all(name, size(name) > 0 && size(name) <= 253)", "message": "each name must have 1 to 253 characters"},
        ],
    })
}

/// Something that was checked where it was first written.
pub fn copy(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

fn allow_list(longest: usize, pattern: &str) -> Schema {
    list(longest, &format!("^[*]$|{pattern}"))
}

fn list(longest: usize, pattern: &str) -> Schema {
    json_schema!({"type": "array", "maxItems": 64, "items": {"type": "string", "maxLength": longest, "pattern": pattern}})
}
