//! Where and how to connect: the options, checked and given their meaning.

use std::time::Duration;

use tokio_postgres::config::ChannelBinding;

use super::LIMIT;
use super::connect::auth::AuthMethods;
use super::connect::host::{Host, TcpSettings};
use super::connect::session_kind::SessionKind;
use super::options::{self, Options, Password};
use super::tls::{Tls, TlsMode};
use crate::Error;

/// It has no `Debug`, because it holds secrets.
pub(super) struct Target {
    /// There is at least one.
    pub(super) hosts: Vec<Host>,
    pub(super) shuffles_hosts: bool,
    pub(super) session_kind: SessionKind,
    /// The time for one address, from the first packet until the session is ready.
    pub(super) connect_timeout: Option<Duration>,
    pub(super) tcp: TcpSettings,
    pub(super) tls: Tls,
    pub(super) user: String,
    pub(super) password: Password,
    pub(super) auth_methods: AuthMethods,
    pub(super) channel_binding: ChannelBinding,
    pub(super) database: String,
    pub(super) application_name: String,
    /// Command-line options for the server's session.
    pub(super) server_options: Option<String>,
    pub(super) through_pgbouncer: bool,
    /// Names the database in a message.
    pub(super) place: String,
}

impl Target {
    /// Reads `url`, and the variables and files that libpq would.
    pub(super) fn parse(url: &str) -> Result<Self, Error> {
        let target = Options::read(url).and_then(|options| Self::new(&options));
        target.map_err(|error| options::hide_password(url, error))
    }

    fn new(options: &Options) -> Result<Self, Error> {
        let hosts: Vec<Host> = Host::all(options)?;
        refuse_unsupported(options, &hosts)?;
        let tls = Tls::new(options)?;
        // Report a wrong file now, even if the server happens to be down.
        if tls.mode >= TlsMode::Require {
            for host in hosts.iter().filter(|host| !host.is_socket()) {
                tls.check_files(&host.name)?;
            }
        }
        let user: String = match options.text("user") {
            Some(user) => user,
            None => whoami::username().map_err(|error| {
                options.invalid("user", &format!("it is missing, as is this process's ({error})"))
            })?,
        };
        let database: String = options.text("dbname").unwrap_or_else(|| user.clone());
        let addresses: Vec<String> = hosts.iter().map(Host::to_string).collect();
        let bindings = [
            ("disable", ChannelBinding::Disable),
            ("prefer", ChannelBinding::Prefer),
            ("require", ChannelBinding::Require),
        ];
        Ok(Self {
            place: format!("the database {database:?} at {}", addresses.join(" or ")),
            shuffles_hosts: options
                .choice("load_balance_hosts", &[("disable", false), ("random", true)])?
                .unwrap_or(false),
            session_kind: SessionKind::new(options, hosts.len())?,
            connect_timeout: match options.number("connect_timeout")? {
                None => Some(LIMIT),
                Some(0) => None,
                Some(seconds) => Some(Duration::from_secs(seconds.into())),
            },
            tcp: TcpSettings::new(options)?,
            password: Password::new(options),
            auth_methods: AuthMethods::new(options)?,
            channel_binding: options
                .choice("channel_binding", &bindings)?
                .unwrap_or(ChannelBinding::Prefer),
            application_name: options
                .text("application_name")
                .or_else(|| options.text("fallback_application_name"))
                .unwrap_or_else(|| "millpond".to_owned()),
            server_options: options.text("options"),
            through_pgbouncer: options
                .choice("pgbouncer", &[("true", true), ("false", false)])?
                .unwrap_or(false),
            hosts,
            tls,
            user,
            database,
        })
    }
}

/// Refuses the options that ask for something that we lack, and that it would be wrong to ignore.
fn refuse_unsupported(options: &Options, hosts: &[Host]) -> Result<(), Error> {
    let modes = [("disable", false), ("prefer", false), ("require", true)];
    if options.choice("gssencmode", &modes)? == Some(true) {
        return Err(options.invalid("gssencmode", "Millpond has no GSSAPI; encrypt with TLS"));
    }
    if options.bytes("requirepeer").is_some() && hosts.iter().any(Host::is_socket) {
        return Err(options.invalid("requirepeer", "Millpond cannot check who owns a socket"));
    }
    if options.text("min_protocol_version").is_some_and(|version| version != "3.0") {
        return Err(options.invalid("min_protocol_version", "Millpond speaks only version 3.0"));
    }
    let is_off = |value: &str| ["0", "false", "no", "off"].contains(&&*value.to_lowercase());
    if options.text("replication").is_some_and(|value| !is_off(&value)) {
        return Err(options.invalid("replication", "Millpond needs an ordinary session"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    /// As `Target::parse`, whatever variables the tests run under.
    fn parse(url: &str) -> Result<Target, Error> {
        let target = Options::from_url(url).and_then(|options| Target::new(&options));
        target.map_err(|error| options::hide_password(url, error))
    }

    fn refusal(url: &str) -> String {
        let error = parse(url).err().expect(url);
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
            let said = parse(&url).map_or_else(|error| error.to_string(), |target| target.place);
            assert!(!said.contains("hunter2"), "{url:?} gave {said:?}");
        }
    }

    #[test]
    fn reads_urls_as_people_write_them() {
        let url = " postgresql://ann:p@s?s%2F%FF@db:6432/shop?pgbouncer=true&sslmode=allow&\n";
        let target = parse(url).unwrap();
        assert_eq!(target.password.find([""; 4]).unwrap(), b"p@s?s/\xff");
        assert_eq!(target.tls.mode, TlsMode::Allow);
        assert_eq!(target.place, r#"the database "shop" at db:6432"#);
        assert!(target.through_pgbouncer);

        let target = parse("postgres://a,[::1]:5?user=ann@a&application_name=y").unwrap();
        assert_eq!(target.application_name, "y");
        assert_eq!(target.place, r#"the database "ann@a" at a:5432 or [::1]:5"#);
    }

    #[test]
    #[cfg(unix)]
    fn a_url_with_no_host_means_the_local_socket() {
        let target = parse("postgres://ann@/shop").unwrap();
        assert!(matches!(&target.hosts[..], [host] if host.is_socket()));
        assert_eq!(target.hosts[0].name_in_password_file(), "localhost");
    }

    #[test]
    fn a_refusal_names_the_cause() {
        for (url, cause) in [
            ("mysql://db/shop", "postgres://"),
            ("postgres://db:port/shop", "`port`"),
            ("postgres://[::1/shop", "IPv6"),
            ("postgres://db/shop?colour=red", "`colour`"),
            ("postgres://db/shop?pgbouncer=1", "true, false"),
            ("postgres://db/shop?replication=database", "`replication`"),
            ("postgres://db/shop?user=ann@a&sslmode=verify_full", "verify-full"),
            ("postgres://db/shop?sslmode=require&sslrootcert=system", "verify-full"),
            ("postgres://db/shop?sslmode=require&sslrootcert=/no/such.pem", "/no/such.pem"),
        ] {
            assert!(refusal(url).contains(cause), "{url}: {}", refusal(url));
        }
    }

    #[test]
    fn an_unescaped_password_stays_out_of_errors() {
        for password in ["secret/secret", "1/secret", "1/?secret=secret", "a@secret/secret"] {
            let message = refusal(&format!("postgres://ann:{password}@db/shop"));
            assert!(!message.contains("secret") && message.contains("%2F"), "{message}");
        }
    }
}
