//! The servers and files that the table's rows are pointed at.

use std::fs;
use std::net::TcpListener;

use millpond_store::Jobs;
use tokio::net::TcpSocket;

use super::certificates;
use crate::support::pgbouncer::PgBouncer;
use crate::support::postgres::{Home, Postgres, sql};
use crate::support::until;

/// Each user has one way in.
const RULES: &str = "
    local     all all                      md5
    hostnossl all plain_only 127.0.0.1/32  md5
    hostssl   all tls_only   127.0.0.1/32  md5
    hostssl   all certified  127.0.0.1/32  cert
    host      all scram      127.0.0.1/32  scram-sha-256
    host      all clear      127.0.0.1/32  password
    host      all odd        127.0.0.1/32  md5
    host      all asking     127.0.0.1/32  md5
    host      all trusted    127.0.0.1/32  trust
    host      all tester     127.0.0.1/32  md5
    host      replication tester 127.0.0.1/32 md5";

/// Storing a job fails with a description of the session, which both clients pass on.
const DESCRIBE: &str = "
    CREATE FUNCTION public.describe() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        RAISE '<<% user=% db=% app=% memory=%>>',
            (SELECT CASE WHEN ssl THEN concat_ws(' ', 'tls', version, client_dn)
                         WHEN inet_client_addr() IS NULL THEN 'socket' ELSE 'plain' END
             FROM pg_stat_ssl WHERE pid = pg_backend_pid()),
            session_user, current_database(), current_setting('application_name'),
            current_setting('work_mem');
    END $$;
    CREATE TRIGGER describe BEFORE INSERT ON millpond.jobs EXECUTE FUNCTION public.describe()";

/// Each is a name and its text.
const FILES: &[(&str, &str)] = &[
    ("pass", "# A comment\nelsewhere:*:*:*:wrong\n127.0.0.1:{port}:postgres:tester:{password}\r\n"),
    ("pass-any", "*:*:*:*:{password}"),
    ("pass-wrong-first", "*:*:*:tester:wrong\n*:*:*:*:{password}"),
    ("pass-other", "*:1:*:*:{password}\n*:*:other:*:{password}\n\\*:*:*:*:{password}"),
    ("pass-name", "db.test:*:*:*:{password}"),
    ("pass-odd", "*:*:*:odd:secret\\:@/\\\\ é:ignored"),
    ("pass-hosts", "*:{standby}:*:*:{password}\n*:{port}:*:*:{password}"),
    (
        "services",
        "# A comment\n[other]\nnonsense\n\n[shop]\n  host=127.0.0.1\nport={port}\nuser=tester\n\
         password={password}\ndbname=postgres\napplication_name=first\napplication_name=second\n\
         [strict]\nsslmode=require\n[broken]\nsecret\n\
         [unknown]\ncolour=red\n[nested]\nservice=shop",
    ),
    ("services-other", "[shop]\napplication_name=other\n[more]\napplication_name=more"),
];

pub(super) struct Servers {
    pooler: PgBouncer,
    primary: Postgres,
    standby: Postgres,
    /// It holds the files, and the servers' Unix sockets.
    pub(super) folder: Home,
    /// The system accepts its connections, and nobody answers them.
    silent: TcpListener,
    /// It is bound and does not listen, so connections are refused.
    closed: TcpSocket,
}

impl Servers {
    pub(super) fn start() -> Self {
        let folder = Home::new();
        certificates::make(&folder);
        let rules = format!("hba_file={}", folder.write("rules", RULES).display());
        let sockets = format!("unix_socket_directories={}", folder.path().display());
        let primary = Postgres::start_with(&[&rules, &sockets]);
        drop(Jobs::open(primary.url()).unwrap());
        sql(&primary.url(), DESCRIBE);
        let login = format!("LOGIN SUPERUSER PASSWORD '{}'", primary.password());
        let users = ["plain_only", "tls_only", "certified", "clear", "trusted"];
        let users = users.map(|user| format!("CREATE ROLE {user} {login};")).concat();
        sql(
            &primary.url(),
            &format!(
                "{users} CREATE ROLE odd LOGIN SUPERUSER PASSWORD 'secret:@/\\ é';
                 CREATE ROLE asking LOGIN SUPERUSER PASSWORD 'secret?a=b';
                 SET password_encryption = 'scram-sha-256'; CREATE ROLE scram {login}"
            ),
        );
        let standby = primary.standby(primary.port());
        let closed = TcpSocket::new_v4().unwrap();
        closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let silent = TcpListener::bind("127.0.0.1:0").unwrap();
        let pooler = PgBouncer::start(&primary);
        let servers = Self { pooler, primary, standby, folder, silent, closed };
        for (name, text) in FILES {
            servers.folder.write(name, &servers.fill(text));
        }
        servers
    }

    /// Gives the primary this certificate, or with `none` turns its TLS off.
    pub(super) fn present(&self, certificate: &str) {
        let folder = self.folder.path().display();
        let file = format!("{folder}/{certificate}.crt");
        let settings = format!(
            "ssl={}\nssl_cert_file='{file}'\nssl_key_file='{folder}/{certificate}.key'\n\
             ssl_ca_file='{folder}/root.crt'\n",
            certificate != "none"
        );
        fs::write(self.primary.home().path().join("data/postgresql.auto.conf"), settings).unwrap();
        let url = format!("{}?sslmode=disable", self.primary.url());
        sql(&url, "SELECT pg_reload_conf()");
        until(|| sql(&url, "SHOW ssl_cert_file") == file);
        assert!(!self.primary.log().contains("was not reloaded"), "{}", self.primary.log());
    }

    /// Replaces the names in braces that the table's heading lists.
    pub(super) fn fill(&self, text: &str) -> String {
        let folder = self.folder.path().to_str().unwrap();
        text.replace("{url}", "postgres://{login}@{at}")
            .replace("{named}", "postgres://{login}@localhost:{port}/postgres?hostaddr=127.0.0.1")
            .replace("{full}", "sslmode=verify-full&sslrootcert={files}")
            .replace("{ca}", "sslmode=verify-ca&sslrootcert={files}")
            .replace("{login}", "tester:{password}")
            .replace("{at}", "127.0.0.1:{port}/postgres")
            .replace("{password}", self.primary.password())
            .replace("{port}", &self.primary.port().to_string())
            .replace("{standby}", &self.standby.port().to_string())
            .replace("{pooler}", &self.pooler.port().to_string())
            .replace("{silent}", &self.silent.local_addr().unwrap().port().to_string())
            .replace("{closed}", &self.closed.local_addr().unwrap().port().to_string())
            .replace("{files}", folder)
            .replace("{encoded}", &folder.replace('/', "%2F"))
    }
}
