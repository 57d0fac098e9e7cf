//! Files that change while a store is open.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use millpond_store::{ErrorKind, Jobs};

use crate::support::postgres::{Home, Postgres, output, program, sql};
use crate::support::{eventually, until, work};

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn a_new_connection_reads_the_password_and_the_roots_again() {
    let home = Home::new();
    for name in ["server", "stranger"] {
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}
             -keyout {name}.key -out {name}.crt"
        );
        output(home.command(program("openssl")).args(arguments.split_whitespace()));
    }
    let folder = home.path().display();
    let certificate = format!("ssl_cert_file={folder}/server.crt");
    let key = format!("ssl_key_file={folder}/server.key");
    let server = Postgres::start_with(&["ssl=on", &certificate, &key]);
    let set_password = |password: &str| {
        let file = home.write("passwords", &format!("*:*:*:app:{password}"));
        fs::set_permissions(file, Permissions::from_mode(0o600)).unwrap();
    };
    let trust = |name: &str| fs::copy(home.path().join(name), home.path().join("roots")).unwrap();
    sql(&server.url(), "CREATE ROLE app LOGIN SUPERUSER PASSWORD 'first'");
    set_password("first");
    trust("server.crt");
    let jobs = Jobs::open(format!(
        "postgres://app@127.0.0.1:{}/postgres?password=&passfile={folder}/passwords\
         &sslmode=verify-ca&sslrootcert={folder}/roots",
        server.port()
    ))
    .unwrap();
    let is_denied = |words: &str| {
        let answer = jobs.enqueue(&work(""));
        answer.is_err_and(|e| e.kind() == ErrorKind::Denied && e.to_string().contains(words))
    };

    sql(&server.url(), "ALTER ROLE app PASSWORD 'second'");
    trust("stranger.crt");
    server.restart();
    until(|| is_denied("TLS"));
    trust("server.crt");
    assert!(is_denied("refused the login"));
    set_password("second");
    eventually(|| jobs.enqueue(&work("")).ok());
}
