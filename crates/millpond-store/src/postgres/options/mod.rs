//! libpq's connection options. Each comes from the URL, or else from the service file, or else from
//! its environment variable.

mod password;
mod service;
mod url;

use std::collections::HashMap;
use std::env;
use std::path::PathBuf;

pub(super) use self::password::Password;
pub(super) use self::url::hide_password;
use crate::{Error, ErrorKind};

/// Every option of libpq 18, and `pgbouncer`, with its environment variable if it has one. Those
/// that nothing reads cannot matter here, such as the details of a login method that we lack.
const KNOWN: &[(&str, Option<&str>)] = &[
    ("application_name", Some("PGAPPNAME")),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("client_encoding", None),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("dbname", Some("PGDATABASE")),
    ("fallback_application_name", None),
    ("gssdelegation", None),
    ("gssencmode", Some("PGGSSENCMODE")),
    ("gsslib", None),
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("keepalives", None),
    ("keepalives_count", None),
    ("keepalives_idle", None),
    ("keepalives_interval", None),
    ("krbsrvname", None),
    ("load_balance_hosts", Some("PGLOADBALANCEHOSTS")),
    ("max_protocol_version", None),
    ("min_protocol_version", Some("PGMINPROTOCOLVERSION")),
    ("oauth_client_id", None),
    ("oauth_client_secret", None),
    ("oauth_issuer", None),
    ("oauth_scope", None),
    ("options", Some("PGOPTIONS")),
    ("passfile", Some("PGPASSFILE")),
    ("password", Some("PGPASSWORD")),
    ("pgbouncer", None),
    ("port", Some("PGPORT")),
    ("replication", None),
    ("require_auth", Some("PGREQUIREAUTH")),
    ("requirepeer", Some("PGREQUIREPEER")),
    ("scram_client_key", None),
    ("scram_server_key", None),
    ("service", Some("PGSERVICE")),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION")),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslcertmode", Some("PGSSLCERTMODE")),
    ("sslcompression", None),
    ("sslcrl", Some("PGSSLCRL")),
    ("sslcrldir", Some("PGSSLCRLDIR")),
    ("sslkey", Some("PGSSLKEY")),
    ("sslkeylogfile", None),
    ("sslmode", Some("PGSSLMODE")),
    ("sslnegotiation", Some("PGSSLNEGOTIATION")),
    ("sslpassword", None),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslsni", Some("PGSSLSNI")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("tcp_user_timeout", None),
    ("user", Some("PGUSER")),
];

/// The options that were given. It has no `Debug`, because some are secrets.
#[derive(Default)]
pub(super) struct Options {
    values: HashMap<&'static str, Value>,
}

struct Value {
    /// A password need not be UTF-8.
    bytes: Vec<u8>,
    /// Where it was set, as `the variable PGPORT`.
    origin: String,
}

impl Options {
    pub(super) fn read(url: &str) -> Result<Self, Error> {
        let mut options = Self::from_url(url)?;
        options.add_variable("service", "PGSERVICE");
        if let Some(name) = options.text("service") {
            let service = service::find(&name)?;
            for (key, value) in service.settings {
                options.add(key, value, &service.origin);
            }
        }
        for &(key, variable) in KNOWN {
            if let Some(variable) = variable {
                options.add_variable(key, variable);
            }
        }
        if env::var("PGREQUIRESSL").is_ok_and(|value| value.starts_with('1')) {
            options.add("sslmode", b"require".to_vec(), "the variable PGREQUIRESSL");
        }
        Ok(options)
    }

    /// Reads the URL alone.
    pub(super) fn from_url(url: &str) -> Result<Self, Error> {
        let mut options = Self::default();
        // Within a URL, the last value of an option wins.
        for (key, value) in url::parse(url)?.into_iter().rev() {
            options.add(key, value, url::ORIGIN);
        }
        Ok(options)
    }

    /// An option that is already set keeps its value, even an empty one.
    fn add(&mut self, key: &'static str, bytes: Vec<u8>, origin: &str) {
        self.values.entry(key).or_insert_with(|| Value { bytes, origin: origin.to_owned() });
    }

    fn add_variable(&mut self, key: &'static str, variable: &str) {
        if let Some(value) = env::var_os(variable) {
            self.add(key, value.into_encoded_bytes(), &format!("the variable {variable}"));
        }
    }

    fn value(&self, key: &str) -> Option<&Value> {
        debug_assert!(known(key).is_some(), "{key} is no option");
        self.values.get(key)
    }

    /// An empty value counts as none.
    pub(super) fn bytes(&self, key: &str) -> Option<&[u8]> {
        self.value(key).map(|value| &value.bytes[..]).filter(|bytes| !bytes.is_empty())
    }

    /// An empty value counts as none.
    pub(super) fn text(&self, key: &str) -> Option<String> {
        self.bytes(key).map(|bytes| String::from_utf8_lossy(bytes).into_owned())
    }

    pub(super) fn path(&self, key: &str) -> Option<PathBuf> {
        self.text(key).map(PathBuf::from)
    }

    /// The items between the commas, of which any may be empty.
    pub(super) fn list(&self, key: &str) -> Vec<String> {
        self.text(key).map_or(Vec::new(), |text| text.split(',').map(str::to_owned).collect())
    }

    /// A whole number. As in libpq, a negative one means 0.
    pub(super) fn number(&self, key: &str) -> Result<Option<u32>, Error> {
        let Some(text) = self.text(key) else { return Ok(None) };
        let number: i32 =
            text.trim().parse().map_err(|_| self.invalid(key, "it must be a whole number"))?;
        Ok(Some(number.max(0).unsigned_abs()))
    }

    /// The meaning of a value that must be one of `choices`. An empty value is refused, so that a
    /// template that left `sslmode` blank does not turn a check off.
    pub(super) fn choice<T: Copy>(
        &self,
        key: &str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>, Error> {
        let Some(value) = self.value(key) else { return Ok(None) };
        match choices.iter().find(|(name, _)| name.as_bytes().eq_ignore_ascii_case(&value.bytes)) {
            Some(&(_, meaning)) => Ok(Some(meaning)),
            None => {
                let names: Vec<&str> = choices.iter().map(|&(name, _)| name).collect();
                Err(self.invalid(key, &format!("use one of {}", names.join(", "))))
            }
        }
    }

    /// Says where `key` was set. It leaves out the value, which may be a misplaced password.
    pub(super) fn invalid(&self, key: &str, problem: &str) -> Error {
        let origin: &str = self.value(key).map_or(url::ORIGIN, |value| &value.origin);
        invalid(format!("cannot use the `{key}` of {origin}: {problem}"))
    }
}

fn known(key: &str) -> Option<&'static str> {
    KNOWN.iter().map(|&(name, _)| name).find(|&name| name == key)
}

/// Where libpq looks for one of the user's files by default.
pub(super) fn in_home(name: &str) -> Option<PathBuf> {
    env::home_dir().map(|home| home.join(name))
}

pub(super) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Invalid, message)
}
