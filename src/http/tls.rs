//! TLS, with a certificate that can be replaced while the server runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arc_swap::ArcSwap;
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

pub(crate) struct Tls {
    chain_file: PathBuf,
    key_file: PathBuf,
    config: ArcSwap<ServerConfig>,
}

impl Tls {
    pub(super) fn load(chain_file: &Path, key_file: &Path) -> Result<Self, String> {
        let config = ArcSwap::from_pointee(read(chain_file, key_file)?);
        Ok(Self { chain_file: chain_file.into(), key_file: key_file.into(), config })
    }

    /// New connections get the files' present contents. On an error the old certificate stays.
    pub(crate) fn reload(&self) -> Result<(), String> {
        read(&self.chain_file, &self.key_file).map(|config| self.config.store(Arc::new(config)))
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        self.config.load_full().into()
    }
}

/// A PEM error can quote a line of the key, so only I/O errors are passed on.
fn read(chain_file: &Path, key_file: &Path) -> Result<ServerConfig, String> {
    let bytes = |flag: &str, file: &Path| {
        std::fs::read(file).map_err(|cause| format!("{} cannot be read: {cause}. Check {flag}.", file.display()))
    };
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&bytes("--tls-cert", chain_file)?).collect();
    let chain = chain.ok().filter(|chain| !chain.is_empty()).ok_or_else(|| {
        format!(
            "{} holds no certificate. Give --tls-cert a PEM file, with the server's own first.",
            chain_file.display()
        )
    })?;
    let key = PrivateKeyDer::from_pem_slice(&bytes("--tls-key", key_file)?).map_err(|_| {
        format!("{} holds no private key. Give --tls-key a PEM file that has no passphrase.", key_file.display())
    })?;
    let provider = CryptoProvider::get_default().expect("`run` installs one").clone();
    let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let mut config = builder
        .map_err(|cause| cause.to_string())?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .map_err(|cause| {
            format!(
                "The key {} cannot serve the certificate {}: {cause}. Give --tls-cert and --tls-key a matching pair.",
                key_file.display(),
                chain_file.display()
            )
        })?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(config)
}
