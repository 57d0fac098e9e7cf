//! Whether a certificate is for a host, by libpq's rules.

use std::net::IpAddr;

use x509_parser::prelude::{GeneralName, X509Certificate};

/// The common name counts only if `may_use_common_name`, and if no alternative name is of the
/// host's type, which is either a name or an address.
pub(super) fn is_for(
    certificate: &X509Certificate<'_>,
    host: &str,
    may_use_common_name: bool,
) -> bool {
    let address: Option<IpAddr> = host.parse().ok();
    let names: &[GeneralName<'_>] = alternative_names(certificate);
    let is_host = |name: &GeneralName<'_>| match (name, address) {
        (GeneralName::DNSName(pattern), _) => matches(pattern, host),
        (GeneralName::IPAddress(bytes), Some(IpAddr::V4(address))) => *bytes == address.octets(),
        (GeneralName::IPAddress(bytes), Some(IpAddr::V6(address))) => *bytes == address.octets(),
        _ => false,
    };
    if names.iter().any(is_host) {
        return true;
    }
    let is_of_hosts_type = |name: &GeneralName<'_>| match address {
        Some(_) => matches!(name, GeneralName::IPAddress(_)),
        None => matches!(name, GeneralName::DNSName(_)),
    };
    let common_name = certificate.subject().iter_common_name().next();
    may_use_common_name
        && !names.iter().any(is_of_hosts_type)
        && common_name.and_then(|name| name.as_str().ok()).is_some_and(|name| matches(name, host))
}

pub(super) fn has_alternative_name(certificate: &X509Certificate<'_>) -> bool {
    !alternative_names(certificate).is_empty()
}

fn alternative_names<'a>(certificate: &'a X509Certificate<'_>) -> &'a [GeneralName<'a>] {
    let extension = certificate.subject_alternative_name().ok().flatten();
    extension.map_or(&[], |extension| &extension.value.general_names)
}

/// A leading `*.` stands for exactly one label.
fn matches(pattern: &str, host: &str) -> bool {
    match (pattern.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((label, rest))) => {
            !label.is_empty() && !domain.is_empty() && domain.eq_ignore_ascii_case(rest)
        }
        _ => pattern.eq_ignore_ascii_case(host),
    }
}
