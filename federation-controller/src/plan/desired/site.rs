//! The site as tenants are told of it.

use super::kubeconfig::Endpoint;
use crate::plan::observed::{Authority, Server, Settings};

/// `None` until Kubernetes has published its CA.
pub fn site(settings: &Settings, published: &Server) -> Option<Endpoint> {
    let url = settings
        .api_server_url
        .as_ref()
        .or(published.url.as_ref())
        .unwrap_or(&settings.own_server);
    let ca = match &settings.api_server_ca {
        None => Some(published.ca.clone()?),
        Some(Authority::Certificates(certificates)) => Some(certificates.clone()),
        Some(Authority::System) => None,
    };
    Some(Endpoint::new(settings.site_name.as_deref(), url, ca))
}
