//! Checks a chain against the revocation lists of `sslcrl` and `sslcrldir`.

use rustls::pki_types::CertificateRevocationListDer;
use x509_parser::prelude::{CertificateRevocationList, FromDer, X509Certificate};

use super::chain::{Algorithms, has_signed, problem};

/// As in libpq, each certificate needs a current list from its issuer, and must not be on it.
pub(super) fn check(
    chain: &[&X509Certificate<'_>],
    lists: &[CertificateRevocationListDer<'_>],
    now: i64,
    algorithms: Algorithms,
) -> Result<(), String> {
    let lists: Vec<CertificateRevocationList<'_>> = lists
        .iter()
        .filter_map(|der| CertificateRevocationList::from_der(der).ok())
        .map(|(_, list)| list)
        .filter(|list| is_current_and_whole(list, now))
        .collect();
    for (index, &certificate) in chain.iter().enumerate() {
        // The root is its own issuer.
        let issuer: &X509Certificate<'_> = chain.get(index + 1).unwrap_or(&certificate);
        let issued: Vec<&CertificateRevocationList<'_>> =
            lists.iter().filter(|list| is_from(list, issuer, algorithms)).collect();
        if issued.is_empty() {
            return Err(problem(issuer, "has no revocation list that is current and complete"));
        }
        let mut revoked = issued.iter().flat_map(|list| list.iter_revoked_certificates());
        if revoked.any(|entry| entry.serial() == &certificate.serial) {
            return Err(problem(certificate, "has been revoked"));
        }
    }
    Ok(())
}

/// A critical extension marks a list that covers only some certificates, or only recent changes.
fn is_current_and_whole(list: &CertificateRevocationList<'_>, now: i64) -> bool {
    list.last_update().timestamp() <= now
        && list.next_update().is_none_or(|next| now <= next.timestamp())
        && !list.extensions().iter().any(|extension| extension.critical)
}

fn is_from(
    list: &CertificateRevocationList<'_>,
    issuer: &X509Certificate<'_>,
    algorithms: Algorithms,
) -> bool {
    list.issuer().as_raw() == issuer.subject().as_raw()
        && issuer.key_usage().is_ok_and(|usage| usage.is_none_or(|usage| usage.value.crl_sign()))
        && has_signed(issuer, list.tbs_cert_list.as_ref(), &list.signature_value.data, algorithms)
}
