//! Encrypted connections, to a server with a certificate from a private authority.

use millpond_store::{ErrorKind, Jobs};

use super::refusals::assert_refused;
use crate::support::postgres::{Home, Postgres, output, program, sql};
use crate::support::{until, work};

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn each_sslmode_checks_what_it_promises() {
    let home = Home::new();
    let certify = |name: &str, more: &str| {
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}
             -keyout {name}.key -out {name}.crt {more}"
        );
        output(home.command(program("openssl")).args(arguments.split_whitespace()));
    };
    certify("ours", "");
    certify("theirs", "");
    let leaf = "-addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";
    certify("server", &format!("-CA ours.crt -CAkey ours.key {leaf}"));
    let folder = home.path().display();
    let files = [("cert", "crt"), ("key", "key")];
    let [cert, key] = files.map(|(what, end)| format!("ssl_{what}_file={folder}/server.{end}"));
    let server = Postgres::start_with(&["ssl=on", "TimeZone=UTC", &cert, &key]);
    let open = |host, mode, roots: Option<&str>| {
        let roots = roots.map_or(String::new(), |name| format!("&sslrootcert={folder}/{name}.crt"));
        Jobs::open(format!("{}?sslmode={mode}{roots}", server.url().replace("127.0.0.1", host)))
    };

    let accepted = [
        open("localhost", "verify-full", Some("ours")),
        open("127.0.0.1", "verify-ca", Some("ours")),
        open("127.0.0.1", "require", None),
        open("127.0.0.1", "prefer", None),
    ];
    accepted.iter().for_each(|jobs| _ = jobs.as_ref().unwrap().enqueue(&work("")).unwrap());
    let encrypted = "SELECT count(*), bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity
                     USING (pid) WHERE application_name = 'millpond'";
    assert_eq!(sql(&server.url(), encrypted), "4|t");

    for refused in [
        open("127.0.0.1", "verify-full", Some("ours")),
        open("localhost", "verify-full", Some("theirs")),
        open("localhost", "verify-full", None),
        open("localhost", "verify-ca", Some("theirs")),
        open("localhost", "require", Some("theirs")),
    ] {
        assert_refused(refused, ErrorKind::Denied, "TLS");
    }

    // A call that runs out of time cancels its statement, over another encrypted connection.
    let jobs = accepted[0].as_ref().unwrap();
    sql(
        &server.url(),
        "CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             PERFORM pg_sleep(3600);
         END $$;
         CREATE TRIGGER hang AFTER INSERT ON millpond.jobs EXECUTE FUNCTION hang()",
    );
    assert_refused(jobs.enqueue(&work("slow")), ErrorKind::Unavailable, "did not answer");
    until(|| server.log().contains("canceling statement due to user request"));
}
