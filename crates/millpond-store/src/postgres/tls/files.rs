//! Finds and reads the certificates, keys and revocation lists, from libpq's places by default.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::{fs, io};

use pkcs8::{EncryptedPrivateKeyInfoRef, SecretDocument};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use super::verify::Trust;
use super::{TlsMode, chain};
use crate::Error;
use crate::postgres::options::{Options, in_home, invalid};

/// The paths that the options give.
pub(super) struct Files {
    roots: Option<PathBuf>,
    revocation_list: Option<PathBuf>,
    revocation_folder: Option<PathBuf>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
    key_password: Option<Vec<u8>>,
}

impl Files {
    pub(super) fn new(options: &Options) -> Self {
        Self {
            roots: options.path("sslrootcert"),
            revocation_list: options.path("sslcrl"),
            revocation_folder: options.path("sslcrldir"),
            certificate: options.path("sslcert"),
            key: options.path("sslkey"),
            key_password: options.bytes("sslpassword").map(<[u8]>::to_vec),
        }
    }

    /// What the server's certificate is checked against. As in libpq, a file of roots turns the
    /// check on in every mode. Unlike libpq, we do not skip a file that is named and missing.
    pub(super) fn trust(&self, mode: TlsMode) -> Result<Option<Trust>, Error> {
        let system = || rustls_native_certs::load_native_certs().certs;
        let (roots, default_list) = match self.roots.clone().or_else(|| existing("root.crt")) {
            Some(file) if file == Path::new("system") => (system(), None),
            Some(file) => (read_pem("sslrootcert", &file)?, existing("root.crl")),
            None if mode == TlsMode::VerifyFull => (system(), None),
            None if mode == TlsMode::VerifyCa => {
                return Err(invalid("cannot use sslmode=verify-ca with no `sslrootcert`"));
            }
            None => return Ok(None),
        };
        Ok(Some(Trust { roots, revocation_lists: self.revocation_lists(default_list)? }))
    }

    fn revocation_lists(
        &self,
        default: Option<PathBuf>,
    ) -> Result<Option<Vec<CertificateRevocationListDer<'static>>>, Error> {
        let Some(folder) = &self.revocation_folder else {
            let file: Option<PathBuf> = self.revocation_list.clone().or(default);
            return file.map(|file| read_pem("sslcrl", &file)).transpose();
        };
        let mut lists = match &self.revocation_list {
            Some(file) => read_pem("sslcrl", file)?,
            None => Vec::new(),
        };
        let unreadable = |error: io::Error| unusable("sslcrldir", folder, error);
        for entry in fs::read_dir(folder).map_err(unreadable)? {
            let file: PathBuf = entry.map_err(unreadable)?.path();
            // `openssl rehash` gives the lists names such as `1a2b3c4d.r0`.
            let number = file.extension().and_then(|end| end.to_str()?.strip_prefix('r'));
            if number.is_some_and(|number| number.parse::<u32>().is_ok()) {
                lists.extend(read_pem("sslcrldir", &file)?);
            }
        }
        Ok(Some(lists))
    }

    /// Our own certificate and key. As in libpq, there is none if the certificate's file is absent.
    pub(super) fn identity(
        &self,
        provider: &CryptoProvider,
    ) -> Result<Option<CertifiedKey>, Error> {
        let file: Option<PathBuf> = self.certificate.clone().or_else(|| existing("postgresql.crt"));
        let Some(file) = file.filter(|file| !matches!(file.try_exists(), Ok(false))) else {
            return Ok(None);
        };
        let certificates: Vec<CertificateDer<'static>> = read_pem("sslcert", &file)?;
        let Some(key_file) = self.key.clone().or_else(|| existing("postgresql.key")) else {
            return Err(unusable("sslcert", &file, "no `sslkey` goes with it"));
        };
        let wrong_key = |problem: String| unusable("sslkey", &key_file, problem);
        let key: PrivateKeyDer<'static> = self.read_key(&key_file).map_err(wrong_key)?;
        let key = provider.key_provider.load_private_key(key);
        let key = key.map_err(|error| wrong_key(error.to_string()))?;

        // rustls would make this check itself, but cannot read an X.509 v1 certificate.
        let own = chain::parse(&certificates[0]).map_err(|why| unusable("sslcert", &file, why))?;
        if key.public_key().is_some_and(|public| *public != *own.public_key().raw) {
            return Err(wrong_key(format!("it does not match the certificate {file:?}")));
        }
        Ok(Some(CertifiedKey::new(certificates, key)))
    }

    /// Reads PEM or DER. The errors of the parsers are dropped, since they may quote the key.
    fn read_key(&self, file: &Path) -> Result<PrivateKeyDer<'static>, String> {
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            let metadata = fs::metadata(file).map_err(|error| error.to_string())?;
            // A key that belongs to root may be shared with a group.
            let forbidden: u32 = if metadata.uid() == 0 { 0o037 } else { 0o077 };
            if metadata.mode() & forbidden != 0 {
                return Err(
                    "others have access to it; run chmod 600, or 640 if root owns it".into()
                );
            }
        }
        let bytes: Vec<u8> = fs::read(file).map_err(|error| error.to_string())?;
        let text = String::from_utf8_lossy(&bytes);
        if let Some(start) = text.find("-----BEGIN ENCRYPTED PRIVATE KEY-----") {
            let password: &[u8] =
                self.key_password.as_ref().ok_or("it is encrypted, and needs `sslpassword`")?;
            let problem = "`sslpassword` is wrong, or the key is not encrypted with AES";
            return decrypt(&text[start..], password).ok_or_else(|| problem.to_owned());
        }
        if text.contains("Proc-Type: 4,ENCRYPTED") {
            return Err(
                "it is encrypted in an old way; convert it with openssl pkcs8 -topk8".into()
            );
        }
        PrivateKeyDer::from_pem_slice(&bytes)
            .or_else(|_| PrivateKeyDer::try_from(bytes))
            .map_err(|_| "it holds no private key".to_owned())
    }
}

/// Decrypts the PKCS #8 key with which `pem` begins.
fn decrypt(pem: &str, password: &[u8]) -> Option<PrivateKeyDer<'static>> {
    let section: &str = pem.split_inclusive("-----END ENCRYPTED PRIVATE KEY-----").next()?;
    let (_label, sealed) = SecretDocument::from_pem(section).ok()?;
    let key =
        EncryptedPrivateKeyInfoRef::try_from(sealed.as_bytes()).ok()?.decrypt(password).ok()?;
    Some(PrivateKeyDer::Pkcs8(key.as_bytes().to_vec().into()))
}

/// One of libpq's default files, if it is there.
fn existing(name: &str) -> Option<PathBuf> {
    in_home(".postgresql").map(|folder| folder.join(name)).filter(|file| file.exists())
}

/// Gives at least one item.
fn read_pem<T: PemObject>(option: &str, file: &Path) -> Result<Vec<T>, Error> {
    match T::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<T>, _>>) {
        Ok(items) if !items.is_empty() => Ok(items),
        Err(pem::Error::Io(error)) => Err(unusable(option, file, error)),
        // The other errors may quote a line of the file, which may be a key.
        _ => Err(unusable(option, file, "it holds no such item in PEM")),
    }
}

fn unusable(option: &str, file: &Path, problem: impl Display) -> Error {
    invalid(format!("cannot use the `{option}` {file:?}: {problem}"))
}
