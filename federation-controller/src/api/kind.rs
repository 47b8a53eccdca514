//! Makes a kind of its top-level fields. kube's derive is not used: it requires `spec`, and SLATE sends none.

macro_rules! custom_resource {
    ($(#[$doc:meta])* $kind:ident { $($field:ident: $type:ty),+ }, $plural:literal, $scope:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default)]
        pub struct $kind {
            #[schemars(skip)]
            pub metadata: kube::core::ObjectMeta,
            $(pub $field: $type,)+
        }

        impl serde::Serialize for $kind {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                use k8s_openapi::Resource;
                let Self { metadata, $($field),+ } = self;
                serde_json::json!({"apiVersion": Self::API_VERSION, "kind": Self::KIND, "metadata": metadata, $((stringify!($field)): $field),+})
                    .serialize(serializer)
            }
        }

        impl k8s_openapi::Resource for $kind {
            const API_VERSION: &str = "slateci.io/v1alpha2";
            const GROUP: &str = "slateci.io";
            const KIND: &str = stringify!($kind);
            const VERSION: &str = "v1alpha2";
            const URL_PATH_SEGMENT: &str = $plural;
            type Scope = k8s_openapi::$scope;
        }

        impl k8s_openapi::Metadata for $kind {
            type Ty = kube::core::ObjectMeta;

            fn metadata(&self) -> &Self::Ty {
                &self.metadata
            }

            fn metadata_mut(&mut self) -> &mut Self::Ty {
                &mut self.metadata
            }
        }
    };
}
pub(super) use custom_resource;
