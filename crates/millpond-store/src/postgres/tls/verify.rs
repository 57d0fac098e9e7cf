//! Checks a server's certificate as libpq does.
//!
//! rustls's own verifier refuses what PostgreSQL's manual tells people to make: X.509 v1
//! certificates, self-signed ones that are marked as an authority, and a host that is named only in
//! the common name. So the chain is built here. If the server's certificate is of the kind that
//! rustls reads, rustls must accept that chain as well.

use std::sync::Arc;
use std::{fmt, io};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, DigitallySignedStruct, Error, OtherError, RootCertStore, SignatureScheme,
};
use x509_parser::prelude::{X509Certificate, X509Version};

use super::{chain, names, revocation};

pub(super) struct Trust {
    pub(super) roots: Vec<CertificateDer<'static>>,
    /// If there are lists, every issuer in the chain must have a current one.
    pub(super) revocation_lists: Option<Vec<CertificateRevocationListDer<'static>>>,
}

pub(super) struct Verifier {
    /// With none, the traffic is encrypted but the server is not identified.
    pub(super) trust: Option<Trust>,
    /// The name that the certificate must have, under `verify-full`.
    pub(super) host: Option<String>,
    pub(super) algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn check(
        &self,
        trust: &Trust,
        der: &CertificateDer<'_>,
        sent: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<(), String> {
        let server: X509Certificate<'_> = chain::parse(der)?;
        let (sent, roots) = (chain::parse_all(sent), chain::parse_all(&trust.roots));
        let (seconds, algorithms) = (now.as_secs() as i64, self.algorithms.all);
        let chain = chain::build(&server, &sent, &roots, seconds, algorithms)?;

        // Only rustls applies an issuer's limits on names, and it does not apply them to a common
        // name. A certificate that would escape them is refused.
        let is_constrained: bool = chain[1..].iter().any(|issuer| chain::limits_names(issuer));
        let is_modern: bool = server.version() == X509Version::V3 && !server.is_ca();
        if is_constrained && !(is_modern && names::has_alternative_name(&server)) {
            return Err("an issuer limits names, so the server's certificate needs a \
                        subjectAltName and must not be an authority"
                .to_owned());
        }
        if let (true, [_, between @ .., root]) = (is_modern, &chain[..]) {
            self.check_with_rustls(der, between, root, now).map_err(|error| error.to_string())?;
        }
        if let Some(lists) = &trust.revocation_lists {
            revocation::check(&chain, lists, seconds, algorithms)?;
        }
        match &self.host {
            Some(host) if !names::is_for(&server, host, !is_constrained) => {
                Err(format!("the server's certificate is not for {host:?}"))
            }
            _ => Ok(()),
        }
    }

    fn check_with_rustls(
        &self,
        server: &CertificateDer<'_>,
        between: &[&X509Certificate<'_>],
        root: &X509Certificate<'_>,
        now: UnixTime,
    ) -> Result<(), Error> {
        let mut roots = RootCertStore::empty();
        roots.add(root.as_raw().into())?;
        let between: Vec<CertificateDer<'_>> = between.iter().map(|c| c.as_raw().into()).collect();
        let server = ParsedCertificate::try_from(server)?;
        verify_server_cert_signed_by_trust_anchor(
            &server,
            &roots,
            &between,
            now,
            self.algorithms.all,
        )
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        sent: &[CertificateDer<'_>],
        _sni: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(trust) = &self.trust {
            self.check(trust, certificate, sent, now).map_err(refusal)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let signer: X509Certificate<'_> = chain::parse(certificate).map_err(refusal)?;
        // In TLS 1.2 a scheme leaves the curve open, so it stands for several algorithms.
        let is_valid = |&(scheme, algorithms): &(SignatureScheme, chain::Algorithms)| {
            scheme == signed.scheme
                && chain::has_signed(&signer, message, signed.signature(), algorithms)
        };
        if !self.algorithms.mapping.iter().any(is_valid) {
            return Err(CertificateError::BadSignature.into());
        }
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let signer: X509Certificate<'_> = chain::parse(certificate).map_err(refusal)?;
        let key = signer.public_key().raw.into();
        verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl fmt::Debug for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Verifier").field("host", &self.host).finish_non_exhaustive()
    }
}

fn refusal(reason: String) -> Error {
    CertificateError::Other(OtherError(Arc::new(io::Error::other(reason)))).into()
}
