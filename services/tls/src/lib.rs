//! From the PEM files in a service's settings to a rustls configuration. Games do not need this crate.
#![forbid(unsafe_code)]

mod any_name;
mod renewal;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use playkernel::files::{FileError, read_text};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};

pub use crate::renewal::Renewal;

/// Why TLS cannot be set up.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TlsError {
    /// A file cannot be read.
    #[error(transparent)]
    File(#[from] FileError),
    /// A file does not hold what it should.
    #[error("{} does not hold a PEM {wanted}: {cause}", path.display())]
    #[expect(missing_docs, reason = "the message shows them")]
    NotPem { path: PathBuf, wanted: &'static str, cause: pem::Error },
    /// Only one of the two was given.
    #[error("TLS needs both `certificate_file` and `key_file`")]
    HalfAnIdentity,
    /// The key does not match the certificate, or one is of a kind that is not supported.
    #[error("the certificate or the key cannot be used: {0}")]
    Unusable(#[from] rustls::Error),
}

/// A certificate chain and its private key.
pub struct Identity(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>);

impl Identity {
    /// Gives `None` if neither file is named.
    pub fn read(certificate: Option<&Path>, key: Option<&Path>) -> Result<Option<Self>, TlsError> {
        match (certificate, key) {
            (Some(certificate), Some(key)) => {
                Ok(Some(Self(items(certificate, "certificate")?, items(key, "private key")?.swap_remove(0))))
            }
            (None, None) => Ok(None),
            _ => Err(TlsError::HalfAnIdentity),
        }
    }

    /// For a server that shows it.
    pub fn server(self) -> Result<ServerConfig, TlsError> {
        let builder =
            ServerConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions()?;
        Ok(builder.with_no_client_auth().with_single_cert(self.0, self.1)?)
    }
}

/// Whose certificates a client accepts.
#[derive(Clone, Copy, Debug)]
pub enum Trust<'a> {
    /// Those signed by an authority in this PEM file.
    File(&'a Path),
    /// Those in this PEM file or signed by one in it, whatever host they name.
    FileWithAnyName(&'a Path),
    /// Those that the system trusts. Its store takes milliseconds to read.
    System,
    /// None, for a client that will not use TLS.
    Nobody,
}

/// For a client, which may show a certificate of its own.
pub fn client(trust: Trust<'_>, identity: Option<Identity>) -> Result<ClientConfig, TlsError> {
    let builder =
        ClientConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions()?;
    let builder = match trust {
        Trust::File(file) => builder.with_root_certificates(roots(&items(file, "certificate")?)?),
        Trust::FileWithAnyName(file) => {
            let certificates = items(file, "certificate")?;
            let verifier =
                any_name::AnyName { roots: roots(&certificates)?, certificates, provider: default_provider() };
            builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier))
        }
        Trust::System => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            builder.with_root_certificates(roots)
        }
        Trust::Nobody => builder.with_root_certificates(RootCertStore::empty()),
    };
    Ok(match identity {
        Some(Identity(chain, key)) => builder.with_client_auth_cert(chain, key)?,
        None => builder.with_no_client_auth(),
    })
}

fn roots(authorities: &[CertificateDer<'static>]) -> Result<RootCertStore, TlsError> {
    let mut roots = RootCertStore::empty();
    for authority in authorities {
        roots.add(authority.clone())?;
    }
    Ok(roots)
}

/// One or more. The file is read as text, since after a byte-order mark the parser would skip the first in silence.
fn items<T: PemObject>(path: &Path, wanted: &'static str) -> Result<Vec<T>, TlsError> {
    let found: Result<Vec<T>, _> = T::pem_slice_iter(read_text(path)?.as_bytes()).collect();
    let found = found.and_then(|items| if items.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(items) });
    found.map_err(|cause| TlsError::NotPem { path: path.to_owned(), wanted, cause })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_is_read_whole_however_it_was_saved_and_a_wrong_file_is_named() {
        let (folder, made) = (tempfile::tempdir().unwrap(), rcgen::generate_simple_self_signed(["a".into()]).unwrap());
        let [chain, key] =
            [("chain", made.cert.pem().repeat(2)), ("key", made.signing_key.serialize_pem())].map(|(name, text)| {
                let path = folder.path().join(name);
                std::fs::write(&path, format!("\u{feff}{}", text.replace('\n', "\r\n"))).map(|()| path).unwrap()
            });
        let identity = Identity::read(Some(&chain), Some(&key)).unwrap().unwrap();
        assert!(identity.0.len() == 2 && identity.server().is_ok() && client(Trust::File(&chain), None).is_ok());
        assert!(
            client(Trust::File(&key), None).unwrap_err().to_string().contains("key does not hold a PEM certificate")
        );
        assert!(matches!(Identity::read(Some(&chain), None), Err(TlsError::HalfAnIdentity)));
    }
}
