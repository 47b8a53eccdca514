//! The site as tenants are told of it.

use std::net::IpAddr;

use http::Uri;

use super::kubeconfig::Endpoint;
use crate::object::checksum;
use crate::plan::observed::{Authority, Server, Settings};

/// `None` until Kubernetes has published its CA.
pub fn site(settings: &Settings, published: &Server) -> Option<Endpoint> {
    let ca = match &settings.api_server_ca {
        None => Some(published.ca.clone()?),
        Some(Authority::Certificates(certificates)) => Some(certificates.clone()),
        Some(Authority::System) => None,
    };
    let mut site = Endpoint::new(settings.site_name.as_deref(), url(settings, published), ca);
    // Other sites have that address too, and merging two kubeconfigs with one name would drop one.
    if settings.site_name.is_none() && is_guessed(settings, published) {
        site.name += &format!("-{:.8}", checksum(published.ca.as_ref()?));
    }
    Some(site)
}

/// Says so if members may be unable to use the kubeconfigs that they get.
pub fn warning(settings: &Settings, published: &Server) -> Option<String> {
    is_guessed(settings, published).then(|| {
        format!(
            "Kubeconfigs name the server {}, which members outside the site may not reach. A site admin can set the chart's \
             value apiServerUrl to an address that they can.",
            url(settings, published)
        )
    })
}

fn url<'a>(settings: &'a Settings, published: &'a Server) -> &'a str {
    let given = settings.api_server_url.as_ref().or(published.url.as_ref());
    given.unwrap_or(&settings.own_server)
}

/// Whether the site has given no address, and publishes none that works from elsewhere.
fn is_guessed(settings: &Settings, published: &Server) -> bool {
    settings.api_server_url.is_none() && !published.url.as_deref().is_some_and(is_public)
}

fn is_public(url: &str) -> bool {
    let uri = url.parse::<Uri>().unwrap_or_default();
    let host = uri.host().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse() {
        Ok(IpAddr::V4(ip)) => {
            !(ip.is_private() || ip.is_loopback() || ip.is_link_local() || ip.is_unspecified())
        }
        Ok(IpAddr::V6(ip)) => !(ip.is_unique_local() || ip.is_loopback() || ip.is_unspecified()),
        Err(_) => {
            let top = host.trim_end_matches('.').rsplit_once('.');
            top.is_some_and(|(_, top)| !["default", "svc", "local", "internal"].contains(&top))
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_an_address_that_works_from_elsewhere_is_public() {
        for (host, is_public) in [
            ("k8s.example.org", true),
            ("192.0.2.1", true),
            ("[2001:db8::1]", true),
            ("10.96.0.1", false),
            ("127.0.0.1", false),
            ("[fd00::1]", false),
            ("kind-control-plane", false),
            ("kubernetes.default", false),
            ("kubernetes.default.svc", false),
            ("kubernetes.default.svc.cluster.local.", false),
        ] {
            let url = format!("https://{host}:6443");
            assert_eq!(super::is_public(&url), is_public, "{host}");
        }
    }
}
