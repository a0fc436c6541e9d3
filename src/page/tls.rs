//! The server's certificate: the user's own, or a self-signed one that is made once.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

use super::address;
use crate::config::ServeSettings;
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::Digest;
use crate::process;
use crate::process::local::LocalEnv;

pub struct Identity {
    pub acceptor: TlsAcceptor,
    /// In pairs of digits, as browsers show it.
    pub fingerprint: String,
}

/// One file holds both the certificate and its key.
fn self_signed(local: &LocalEnv) -> Result<PathBuf> {
    let file = local.state_dir()?.join("page.pem");
    if !file.exists() {
        let mut names = vec!["localhost".to_owned()];
        names.extend(
            address::host_names()
                .into_iter()
                .filter(|name| name.is_ascii()),
        );
        let made =
            rcgen::generate_simple_self_signed(names).context("cannot make a certificate")?;
        process::write_file(&file, made.cert.pem() + &made.signing_key.serialize_pem())?;
    }
    Ok(file)
}

fn unreadable(what: &str, file: &Path, cause: impl std::fmt::Display) -> Error {
    Error::refused(format!(
        "cannot read {what} from {}: {cause}",
        file.display()
    ))
    .hint("it must be a PEM file, and a key must have no passphrase")
}

impl Identity {
    pub fn load(local: &LocalEnv, settings: &ServeSettings) -> Result<Self> {
        let (certificate_file, key_file) = match settings.certificate.clone() {
            Some(files) => files,
            None => self_signed(local).map(|file| (file.clone(), file))?,
        };
        let chain = CertificateDer::pem_file_iter(&certificate_file)
            .and_then(|certificates| certificates.collect::<Result<Vec<_>, _>>())
            .map_err(|error| unreadable("a certificate", &certificate_file, error))?;
        let own = (chain.first())
            .ok_or_else(|| unreadable("a certificate", &certificate_file, "it has none"))?;
        let digits = Digest::of(own).0.to_uppercase();
        let pairs = Vec::from_iter((0..digits.len()).step_by(2).map(|at| &digits[at..at + 2]));
        let key = PrivateKeyDer::from_pem_file(&key_file)
            .map_err(|error| unreadable("a key", &key_file, error))?;
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|error| {
                Error::refused(format!("cannot use that certificate and key: {error}"))
            })?;
        Ok(Self {
            acceptor: Arc::new(config).into(),
            fingerprint: pairs.join(":"),
        })
    }
}
