//! Picks up a renewed certificate while a server runs.

use std::path::{Path, PathBuf};

use rustls::ServerConfig;

use crate::{Identity, TlsError};

/// What the two files held, or `None` for one that could not be read.
type Contents = [Option<String>; 2];

/// Watches a certificate's file and its key's.
pub struct Renewal {
    certificate: PathBuf,
    key: PathBuf,
    last_seen: Contents,
    last_tried: Contents,
}

impl Renewal {
    /// Begins to watch. Call it before the files are first loaded, so that no change is missed.
    pub fn watch(certificate: &Path, key: &Path) -> Self {
        let contents = read(certificate, key);
        Self { certificate: certificate.into(), key: key.into(), last_seen: contents.clone(), last_tried: contents }
    }

    /// Reads the files, and gives a server's configuration if they have been renewed. It blocks.
    ///
    /// A change counts once two calls in a row have seen the same, since a chain that is half written may look whole.
    ///
    /// # Errors
    ///
    /// The files have changed and cannot be used. That is reported once for each change.
    pub fn check(&mut self) -> Result<Option<ServerConfig>, TlsError> {
        let contents = read(&self.certificate, &self.key);
        if contents != self.last_seen {
            self.last_seen = contents;
            return Ok(None);
        }
        if contents == self.last_tried {
            return Ok(None);
        }
        self.last_tried = contents;
        Identity::read(Some(&self.certificate), Some(&self.key))?.map(Identity::server).transpose()
    }
}

fn read(certificate: &Path, key: &Path) -> Contents {
    [certificate, key].map(|path| playkernel::files::read_text(path).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pair_is_taken_once_it_is_whole_and_has_stopped_changing() {
        let folder = tempfile::tempdir().unwrap();
        let chain = folder.path().join("chain");
        let key = folder.path().join("key");
        let [old, new] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["a".into()]).unwrap());
        std::fs::write(&chain, old.cert.pem()).unwrap();
        std::fs::write(&key, old.signing_key.serialize_pem()).unwrap();
        let mut renewal = Renewal::watch(&chain, &key);
        assert!(renewal.check().unwrap().is_none(), "nothing has changed");

        for half_written in [&new.cert.pem()[..100], &new.cert.pem()] {
            std::fs::write(&chain, half_written).unwrap();
            assert!(renewal.check().unwrap().is_none(), "it may still be changing");
            assert!(renewal.check().is_err());
            assert!(renewal.check().unwrap().is_none(), "it has been reported");
        }

        std::fs::write(&key, new.signing_key.serialize_pem()).unwrap();
        assert!(renewal.check().unwrap().is_none());
        assert!(renewal.check().unwrap().is_some());
        assert!(renewal.check().unwrap().is_none());
    }
}
