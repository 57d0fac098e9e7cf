//! Which of a server's requests for a password may be answered: libpq's `require_auth`.

use crate::postgres::options::Options;
use crate::{Error, ErrorKind};

/// The methods that `require_auth` can name.
const NAMES: [&str; 7] = ["none", "password", "md5", "scram-sha-256", "gss", "sspi", "oauth"];

/// The methods by which the server may check who we are.
#[derive(Clone)]
pub(in crate::postgres) struct AuthMethods(Vec<&'static str>);

impl AuthMethods {
    pub(in crate::postgres) fn new(options: &Options) -> Result<Self, Error> {
        let listed: Vec<String> = options.list("require_auth");
        let is_exclusion: bool = listed.iter().all(|item| item.starts_with('!'));
        let prefix: &str = if is_exclusion { "!" } else { "" };
        let listed: Vec<&str> = listed.iter().map(|item| &item[prefix.len()..]).collect();
        if listed.iter().any(|name| !NAMES.contains(name)) {
            let advice =
                format!("list some of {}, each with a ! or each without", NAMES.join(", "));
            return Err(options.invalid("require_auth", &advice));
        }
        Ok(Self(NAMES.into_iter().filter(|name| listed.contains(name) != is_exclusion).collect()))
    }
}

/// Judges the server's first message before the driver sees it, and so before a password is sent.
/// The driver takes no second request of another method.
pub(super) struct AuthCheck {
    allowed: AuthMethods,
    /// Why there is no password, if there is none.
    no_password: Option<String>,
    /// The start of the message: a tag, a length and the method's code.
    header: Vec<u8>,
}

impl AuthCheck {
    const HEADER_BYTES: usize = 9;

    pub(super) fn new(allowed: AuthMethods, no_password: Option<String>) -> Self {
        Self { allowed, no_password, header: Vec::new() }
    }

    /// Takes the next bytes from the server, and says whether the check is over.
    pub(super) fn inspect(&mut self, bytes: &[u8]) -> Result<bool, Error> {
        self.header.extend(bytes.iter().take(Self::HEADER_BYTES - self.header.len()));
        let [tag, _, _, _, _, a, b, c, d] = self.header[..] else { return Ok(false) };
        if tag != b'R' {
            // The driver ends a login that begins with anything but a request.
            return Ok(true);
        }
        let denied = |problem: String| Err(Error::new(ErrorKind::Denied, problem));
        let method: &str = match u32::from_be_bytes([a, b, c, d]) {
            0 => "none",
            3 => "password",
            5 => "md5",
            10 => "scram-sha-256",
            _ => {
                return denied(
                    "asks for a login method that Millpond lacks, such as GSSAPI".into(),
                );
            }
        };
        if !self.allowed.0.contains(&method) {
            return denied(format!("uses the login method `{method}`, which require_auth forbids"));
        }
        match &self.no_password {
            Some(reason) if method != "none" => denied(format!("asks for a password; {reason}")),
            _ => Ok(true),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_that_arrives_in_pieces_is_judged_at_its_last_byte() {
        let mut check = AuthCheck::new(AuthMethods(vec!["scram-sha-256"]), None);
        for byte in b"R\0\0\0\x08\0\0\0" {
            assert!(!check.inspect(&[*byte]).unwrap());
        }
        assert!(check.inspect(&[3]).unwrap_err().to_string().contains("`password`"));
    }
}
