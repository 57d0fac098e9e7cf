//! Finds the chain from a server's certificate to a trusted root, by OpenSSL's rules.

use rustls::pki_types::{CertificateDer, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer};
use webpki::RawPublicKeyEntity;
use x509_parser::prelude::{FromDer, ParsedExtension, X509Certificate, X509Version};

pub(super) type Algorithms = &'static [&'static dyn SignatureVerificationAlgorithm];

/// The most certificates in a chain, and the most of the server's that are looked at. Together they
/// bound the work that a server can cause.
const LONGEST: usize = 10;

pub(super) fn parse(der: &[u8]) -> Result<X509Certificate<'_>, String> {
    match X509Certificate::from_der(der) {
        Ok(([], certificate)) => Ok(certificate),
        _ => Err("a certificate is malformed".to_owned()),
    }
}

/// Leaves out the malformed ones, which no chain can use.
pub(super) fn parse_all<'a>(ders: &'a [CertificateDer<'_>]) -> Vec<X509Certificate<'a>> {
    ders.iter().filter_map(|der| parse(der).ok()).collect()
}

/// The chain begins with `server`, and ends with a self-issued certificate that is one of `roots`.
/// `now` is in seconds since 1970.
pub(super) fn build<'a>(
    server: &'a X509Certificate<'a>,
    sent: &'a [X509Certificate<'a>],
    roots: &'a [X509Certificate<'a>],
    now: i64,
    algorithms: Algorithms,
) -> Result<Vec<&'a X509Certificate<'a>>, String> {
    check_alone(server, now)?;
    let may_serve: bool = server.key_usage().is_ok_and(|usage| {
        usage.is_none_or(|usage| {
            let usage = usage.value;
            usage.digital_signature() || usage.key_encipherment() || usage.key_agreement()
        })
    });
    if !may_serve {
        return Err(problem(server, "has a key that is not meant for TLS"));
    }

    let is_root = |certificate: &X509Certificate<'_>| {
        is_self_issued(certificate)
            && roots.iter().any(|root| root.as_raw() == certificate.as_raw())
    };
    let mut chain: Vec<&X509Certificate<'_>> = vec![server];
    while chain.len() <= LONGEST {
        let last: &X509Certificate<'_> = chain[chain.len() - 1];
        if is_root(last) {
            return Ok(chain);
        }
        // The roots come first, because the server may send a copy of one that is signed by an
        // older root. The first fit issuer is taken, because an expired one may have been renewed.
        let (signed, signature) = (last.tbs_certificate.as_ref(), &last.signature_value.data);
        let issuers = roots.iter().chain(sent.iter().take(LONGEST)).filter(|issuer| {
            issuer.subject().as_raw() == last.issuer().as_raw()
                && chain.iter().all(|known| known.as_raw() != issuer.as_raw())
                && has_signed(issuer, signed, signature, algorithms)
        });
        let mut found = Err(problem(last, "has no trusted issuer, or is signed in too weak a way"));
        for issuer in issuers {
            found = check_issuer(issuer, is_root(issuer), &chain, now).map(|()| issuer);
            if found.is_ok() {
                break;
            }
        }
        chain.push(found?);
    }
    Err("the chain of certificates is too long".to_owned())
}

/// The checks that every certificate in a chain must pass.
fn check_alone(certificate: &X509Certificate<'_>, now: i64) -> Result<(), String> {
    let validity = certificate.validity();
    if now < validity.not_before.timestamp() {
        return Err(problem(certificate, "is not valid yet"));
    }
    if now > validity.not_after.timestamp() {
        return Err(problem(certificate, "has expired"));
    }
    if certificate.extensions_map().is_err() {
        return Err(problem(certificate, "has an extension twice"));
    }
    for extension in certificate.extensions() {
        match extension.parsed_extension() {
            ParsedExtension::ExtendedKeyUsage(usage) if !usage.server_auth => {
                return Err(problem(certificate, "is not meant for servers"));
            }
            ParsedExtension::BasicConstraints(_)
            | ParsedExtension::CertificatePolicies(_)
            | ParsedExtension::ExtendedKeyUsage(_)
            | ParsedExtension::KeyUsage(_)
            | ParsedExtension::NameConstraints(_)
            | ParsedExtension::SubjectAlternativeName(_) => {}
            _ if extension.critical => {
                return Err(problem(certificate, "has a critical extension that is unknown"));
            }
            _ => {}
        }
    }
    // One of these that is malformed must not count as absent.
    let is_readable: bool = certificate.basic_constraints().is_ok()
        && certificate.key_usage().is_ok()
        && certificate.extended_key_usage().is_ok()
        && certificate.subject_alternative_name().is_ok();
    if is_readable { Ok(()) } else { Err(problem(certificate, "has a malformed extension")) }
}

/// Checks that `issuer` may stand above the certificates `below`.
fn check_issuer(
    issuer: &X509Certificate<'_>,
    is_root: bool,
    below: &[&X509Certificate<'_>],
    now: i64,
) -> Result<(), String> {
    check_alone(issuer, now)?;
    // An X.509 v1 certificate cannot say whether it is an authority. It is one only as a root.
    let is_v1_root: bool = issuer.version() == X509Version::V1 && is_root;
    let may_sign: bool =
        issuer.key_usage().is_ok_and(|usage| usage.is_none_or(|usage| usage.value.key_cert_sign()));
    if !(issuer.is_ca() || is_v1_root) || !may_sign {
        return Err(problem(issuer, "may not sign certificates"));
    }
    let constraints = issuer.basic_constraints().ok().flatten();
    let most: Option<u32> = constraints.and_then(|basic| basic.value.path_len_constraint);
    let authorities: usize = below[1..].iter().filter(|other| !is_self_issued(other)).count();
    if most.is_some_and(|most| authorities > most as usize) {
        return Err(problem(issuer, "allows fewer authorities below it"));
    }
    Ok(())
}

fn is_self_issued(certificate: &X509Certificate<'_>) -> bool {
    certificate.subject().as_raw() == certificate.issuer().as_raw()
}

/// Whether an issuer restricts the names that it vouches for. A malformed restriction counts.
pub(super) fn limits_names(issuer: &X509Certificate<'_>) -> bool {
    !matches!(issuer.name_constraints(), Ok(None))
}

/// Whether `signer`'s key made `signature` with one of `algorithms`.
pub(super) fn has_signed(
    signer: &X509Certificate<'_>,
    message: &[u8],
    signature: &[u8],
    algorithms: Algorithms,
) -> bool {
    let key = SubjectPublicKeyInfoDer::from(signer.public_key().raw);
    RawPublicKeyEntity::try_from(&key).is_ok_and(|key| {
        algorithms.iter().any(|&each| key.verify_signature(each, message, signature).is_ok())
    })
}

pub(super) fn problem(certificate: &X509Certificate<'_>, problem: &str) -> String {
    format!("the certificate {:?} {problem}", certificate.subject().to_string())
}
