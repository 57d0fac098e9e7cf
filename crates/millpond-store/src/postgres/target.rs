//! Reads a `postgres://` URL. No error repeats a part of it that might be the password.

use std::error::Error as _;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use super::tls::{Tls, TlsOptions};
use crate::{Error, ErrorKind};

/// Where and how to connect.
pub(super) struct Target {
    pub(super) config: Config,
    pub(super) tls: Tls,
    pub(super) through_pgbouncer: bool,
    pub(super) place: String,
}

/// What the URL may override. A dead host gives way to the next in time, and a silent connection
/// is found out within a minute.
const DEFAULTS: &str = "application_name=millpond&connect_timeout=4\
                        &keepalives_idle=30&keepalives_interval=10&keepalives_retries=3";

impl Target {
    pub(super) fn parse(url: &str) -> Result<Self, Error> {
        let Some(("postgres" | "postgresql", rest)) = url.trim().split_once("://") else {
            return Err(invalid("must begin with postgres://"));
        };
        let (authority, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let unescaped = || invalid("is unclear; in a password, write / as %2F and ? as %3F");
        if path.contains('@') {
            return Err(unescaped());
        }
        // The driver ends the password at the first `@` of the whole URL.
        let signs = authority.matches('@').count();
        let authority = authority.replacen('@', "%40", signs.saturating_sub(1));
        Self::from_parts(&format!("postgres://{authority}{path}"), &query.replace('@', "%40"))
            .map_err(|error| if query.contains('@') { unescaped() } else { error })
    }

    fn from_parts(base: &str, query: &str) -> Result<Self, Error> {
        let mut url = format!("{base}?{DEFAULTS}");
        let (mut options, mut through_pgbouncer) = (TlsOptions::default(), false);
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (key, value) =
                pair.split_once('=').ok_or_else(|| invalid("has a parameter with no value"))?;
            let text = percent_decode_str(value).decode_utf8_lossy().into_owned();
            match key {
                "sslmode" => options.mode = Some(text),
                "sslrootcert" => options.roots = Some(text),
                "sslcert" => options.certificate = Some(text),
                "sslkey" => options.key = Some(text),
                "pgbouncer" => {
                    let wrong = |_| invalid("may have pgbouncer=true or pgbouncer=false");
                    through_pgbouncer = text.parse().map_err(wrong)?;
                }
                "keepalives_count" => url += &format!("&keepalives_retries={value}"),
                _ => url += &format!("&{pair}"),
            }
        }
        let mut config: Config = url.parse().map_err(|error: tokio_postgres::Error| {
            invalid(&format!("is wrong: {}", error.source().unwrap_or(&error)))
        })?;
        if config.get_hosts().is_empty() {
            // TLS needs a name, and an address will do.
            for address in config.get_hostaddrs().to_vec() {
                config.host(address.to_string());
            }
        }
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        let place = place(&config)?;
        let (mode, tls) = options.build()?;
        // As in libpq, a Unix socket has no TLS whatever the mode.
        let is_remote = config.get_hosts().iter().any(|host| matches!(host, Host::Tcp(_)))
            || !config.get_hostaddrs().is_empty();
        config.ssl_mode(if is_remote { mode } else { SslMode::Disable });
        Ok(Self { config, tls, through_pgbouncer, place })
    }
}

fn place(config: &Config) -> Result<String, Error> {
    let (hosts, ports) = (config.get_hosts(), config.get_ports());
    if hosts.is_empty() {
        return Err(invalid("names no host; for a Unix socket add ?host=/var/run/postgresql"));
    }
    let address = |(index, host): (usize, &Host)| {
        let port = ports.get(index).or(ports.first()).unwrap_or(&5432);
        match host {
            Host::Tcp(name) if name.contains(':') => format!("[{}]:{port}", name.escape_debug()),
            Host::Tcp(name) => format!("{}:{port}", name.escape_debug()),
            #[cfg(unix)]
            Host::Unix(folder) => format!("{folder:?}, port {port}"),
        }
    };
    let addresses = hosts.iter().enumerate().map(address).collect::<Vec<_>>().join(" or ");
    Ok(match config.get_dbname().or(config.get_user()) {
        Some(name) => format!("the database {name:?} at {addresses}"),
        None => format!("the database at {addresses}"),
    })
}

pub(super) fn invalid(problem: &str) -> Error {
    Error::new(ErrorKind::Invalid, format!("the database's URL {problem}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(url: &str) -> String {
        let error = Target::parse(url).err().expect(url);
        assert_eq!(error.kind(), ErrorKind::Invalid);
        error.to_string()
    }

    #[test]
    fn no_mangled_url_panics_or_shows_its_password() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..5000 {
            let mut parts =
                ["postgres://ann", "@db:5432,[::1]/shop?sslmode=disable&user=b"].map(String::from);
            for _ in 0..random.u8(1..4) {
                let part = &mut parts[random.usize(..2)];
                let at = part.floor_char_boundary(random.usize(1..=part.len()));
                part.insert(at, random.choice(Vec::from_iter("@:/?#&=%,[] \0é".chars())).unwrap());
            }
            let url = parts.join(":hunter2");
            let said =
                Target::parse(&url).map_or_else(|error| error.to_string(), |target| target.place);
            assert!(!said.contains("hunter2"), "{url:?} gave {said:?}");
        }
    }

    #[test]
    fn reads_urls_as_people_write_them() {
        let url = " postgresql://ann:p@ss%2F@db:6432/shop?pgbouncer=true&sslmode=require&\n";
        let target = Target::parse(url).unwrap();
        assert_eq!(target.config.get_password(), Some(&b"p@ss/"[..]));
        assert_eq!(target.config.get_ssl_mode(), SslMode::Require);
        assert_eq!(target.place, r#"the database "shop" at db:6432"#);
        assert!(target.through_pgbouncer);

        let target = Target::parse("postgres://a,[::1]:5/x?user=ann@a&application_name=y").unwrap();
        assert_eq!(target.config.get_user(), Some("ann@a"));
        assert_eq!(target.config.get_application_name(), Some("y"));
        assert_eq!(target.place, r#"the database "x" at a:5432 or [::1]:5"#);
    }

    #[test]
    fn a_refusal_names_the_cause() {
        for (url, cause) in [
            ("mysql://db/shop", "postgres://"),
            ("postgres:///shop", "no host"),
            ("postgres://db:port/shop", "`port`"),
            ("postgres://db/shop?colour=red", "`colour`"),
            ("postgres://db/shop?pgbouncer=1", "pgbouncer=true"),
            ("postgres://db/shop?sslmode=verify_full", "verify-full"),
            ("postgres://db/shop?sslmode=verify-ca", "sslrootcert"),
            ("postgres://db/shop?sslmode=require&sslrootcert=system", "verify-full"),
            ("postgres://db/shop?sslrootcert=/no/such.pem", "/no/such.pem"),
            ("postgres://db/shop?sslcert=me.pem", "sslkey"),
        ] {
            assert!(refusal(url).contains(cause), "{url}: {}", refusal(url));
        }
    }

    #[test]
    fn an_unescaped_password_stays_out_of_errors() {
        for password in
            ["secret/secret", "1/secret", "1?secret=secret", "a@secret/secret", "?secret"]
        {
            let message = refusal(&format!("postgres://ann:{password}@db/shop"));
            assert!(!message.contains("secret") && message.contains("%2F"), "{message}");
        }
    }
}
