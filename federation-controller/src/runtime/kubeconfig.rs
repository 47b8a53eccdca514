//! Reads kubeconfigs as kubectl does, where kube would take them otherwise.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use http::HeaderValue;
use kube::Config;
use kube::config::{AuthInfo, Cluster, KubeConfigOptions, Kubeconfig};
use secrecy::{ExposeSecret, SecretString};

pub const NO_KUBECONFIG: &str = "no usable kubeconfig (pass --kubeconfig or set KUBECONFIG)";

/// The settings of a context, or else of the current one. `server` takes the place of the files' own.
pub async fn load(
    files: &[PathBuf],
    context: Option<String>,
    server: Option<http::Uri>,
) -> Result<Config> {
    let kubeconfig = merged(files)?;
    let options = KubeConfigOptions {
        context,
        ..Default::default()
    };
    let load = async {
        let mut config = Config::from_custom_kubeconfig(kubeconfig, &options).await?;
        let url = server.unwrap_or(config.cluster_url);
        ensure!(
            matches!(url.scheme_str(), Some("http" | "https")),
            "its server is {:?}, and has to start with https://",
            url.to_string()
        );
        config.cluster_url = url;
        choose_token(&mut config.auth_info)?;
        Ok(config)
    };
    load.await.with_context(|| cannot_use(files))
}

/// A file that is missing is passed over if another exists.
pub fn merged(files: &[PathBuf]) -> Result<Kubeconfig> {
    ensure!(!files.is_empty(), NO_KUBECONFIG);
    let is_missing = |file: &PathBuf| matches!(file.try_exists(), Ok(false));
    let are_all_missing = files.iter().all(is_missing);
    files
        .iter()
        .filter(|file| are_all_missing || !is_missing(file))
        .try_fold(Kubeconfig::default(), |merged, file| {
            merged.merge(tidied(Kubeconfig::read_from(file)?))
        })
        .with_context(|| cannot_use(files))
}

fn cannot_use(files: &[PathBuf]) -> String {
    let names: Vec<_> = files.iter().map(|file| format!("{file:?}")).collect();
    format!("cannot use kubeconfig {}", names.join(" with "))
}

/// To kubectl an empty text is no setting, and base64 may have line breaks.
fn tidied(mut kubeconfig: Kubeconfig) -> Kubeconfig {
    unset_if_empty([
        &mut kubeconfig.current_context,
        &mut kubeconfig.kind,
        &mut kubeconfig.api_version,
    ]);
    for context in kubeconfig
        .contexts
        .iter_mut()
        .flat_map(|it| &mut it.context)
    {
        unset_if_empty([&mut context.namespace]);
    }
    for cluster in kubeconfig
        .clusters
        .iter_mut()
        .flat_map(|it| &mut it.cluster)
    {
        tidy_cluster(cluster);
    }
    for user in kubeconfig
        .auth_infos
        .iter_mut()
        .flat_map(|it| &mut it.auth_info)
    {
        tidy_user(user);
    }
    kubeconfig
}

fn tidy_cluster(cluster: &mut Cluster) {
    unset_if_empty([&mut cluster.proxy_url, &mut cluster.tls_server_name]);
    unset_if_no_file([&mut cluster.certificate_authority]);
    let data = &mut cluster.certificate_authority_data;
    *data = data.as_deref().and_then(unwrapped);
}

fn tidy_user(user: &mut AuthInfo) {
    unset_if_empty([
        &mut user.username,
        &mut user.impersonate,
        &mut user.impersonate_uid,
    ]);
    unset_if_no_file([
        &mut user.token_file,
        &mut user.client_certificate,
        &mut user.client_key,
    ]);
    user.token.take_if(|token| token.expose_secret().is_empty());
    let certificate = &mut user.client_certificate_data;
    *certificate = certificate.as_deref().and_then(unwrapped);
    let key = user.client_key_data.take();
    user.client_key_data = key.and_then(|key| unwrapped(key.expose_secret()).map(Into::into));
}

fn unset_if_empty<const N: usize>(settings: [&mut Option<String>; N]) {
    for setting in settings {
        setting.take_if(|text| text.is_empty());
    }
}

/// kube has put the kubeconfig's folder before each path, so an empty one may now end in a slash.
fn unset_if_no_file<const N: usize>(paths: [&mut Option<String>; N]) {
    for path in paths {
        path.take_if(|path| path.is_empty() || path.ends_with('/'));
    }
}

fn unwrapped(base64: &str) -> Option<String> {
    Some(base64.replace(['\r', '\n'], "")).filter(|text| !text.is_empty())
}

/// For kubectl a `tokenFile` that has a token beats `token`, and the space around that token does not count.
fn choose_token(user: &mut AuthInfo) -> Result<()> {
    let in_file = user.token_file.as_ref().map(fs::read_to_string);
    if let Some(Ok(text)) = in_file.filter(|text| text.iter().any(|it| !it.trim().is_empty())) {
        // Left to itself kube reads the file again every minute, but does not trim it.
        let token = text.trim();
        user.token = (token != text).then(|| SecretString::from(token));
    }
    let token = user.token.as_ref().map(ExposeSecret::expose_secret);
    ensure!(
        token.is_none_or(|token| HeaderValue::from_str(token).is_ok()),
        "its token has a line break or a control character in it; write the token on the same line as `token:`"
    );
    Ok(())
}
