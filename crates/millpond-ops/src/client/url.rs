//! URLs as people type them.

use http::Uri;

/// The URL, and as much of it as may be shown.
pub(crate) fn check_url(text: &str) -> Result<(Uri, String), &'static str> {
    let url: Uri =
        text.parse().map_err(|_| "percent-encode spaces and other special characters")?;
    let (Some(scheme @ ("http" | "https")), Some(authority)) = (url.scheme_str(), url.authority())
    else {
        return Err("start it with http:// or https://");
    };
    // A `/`, `?` or `#` in a password ends the authority early, and the rest would be shown.
    if text.matches('@').count() != authority.as_str().matches('@').count() {
        return Err("percent-encode a `/`, `?` or `#` in a password, and an `@` after the host");
    }
    let address = authority.as_str().rsplit('@').next().unwrap_or_default();
    if authority.host().is_empty() || (address != authority.host() && url.port().is_none()) {
        return Err("check its host and port");
    }
    let name = format!("{scheme}://{address}{}", url.path());
    Ok((url, name))
}
