//! The certificates, keys and revocation lists that the table names, made with `openssl`.

use std::fs;

use crate::support::postgres::{Home, output, program};

const AUTHORITY: &str = "basicConstraints=critical,CA:TRUE";
const LOCALHOST: &str = "subjectAltName=DNS:localhost";

/// Each is a name, a common name, an issuer and extensions. One that is its own issuer is
/// self-signed. One with no extensions is an X.509 v1 certificate.
const CERTIFICATES: &[(&str, &str, &str, &[&str])] = &[
    ("root", "root", "root", &[AUTHORITY]),
    ("stranger", "stranger", "stranger", &[AUTHORITY]),
    ("namesake", "root", "namesake", &[AUTHORITY]),
    ("v1-root", "v1-root", "v1-root", &[]),
    ("expired-root", "expired-root", "expired-root", &[AUTHORITY]),
    ("middle", "middle", "root", &[AUTHORITY]),
    ("last", "last", "root", &["basicConstraints=critical,CA:TRUE,pathlen:0"]),
    ("beyond-last", "beyond-last", "last", &[AUTHORITY]),
    ("no-signing", "no-signing", "root", &[AUTHORITY, "keyUsage=digitalSignature"]),
    ("fenced", "fenced", "root", &[AUTHORITY, "nameConstraints=critical,permitted;DNS:in.test"]),
    ("modern", "unused", "root", &[LOCALHOST, "extendedKeyUsage=serverAuth"]),
    ("v1", "localhost", "root", &[]),
    ("rsa-v1", "localhost", "root", &[]),
    ("v1-self", "localhost", "v1-self", &[]),
    ("rsa-self", "localhost", "rsa-self", &[AUTHORITY]),
    ("rsa-pss", "localhost", "rsa-self", &[LOCALHOST]),
    ("sha384", "localhost", "root", &[LOCALHOST]),
    ("v1-chained", "localhost", "middle", &[]),
    ("v1-of-v1-root", "localhost", "v1-root", &[]),
    ("of-expired-root", "localhost", "expired-root", &[LOCALHOST]),
    ("expired", "localhost", "root", &[AUTHORITY]),
    ("expired-self", "localhost", "expired-self", &[AUTHORITY]),
    ("of-v1", "forged.test", "v1", &[]),
    ("of-modern", "localhost", "modern", &[]),
    ("too-deep", "localhost", "beyond-last", &[]),
    ("of-no-signing", "localhost", "no-signing", &[]),
    ("inside", "unused", "fenced", &["subjectAltName=DNS:db.in.test"]),
    ("outside", "unused", "fenced", &["subjectAltName=DNS:db.out.test"]),
    ("v1-outside", "db.out.test", "fenced", &[]),
    ("cn-outside", "db.out.test", "fenced", &["basicConstraints=CA:FALSE"]),
    ("cn-only", "localhost", "root", &["basicConstraints=CA:FALSE"]),
    ("cn-address", "127.0.0.1", "root", &["subjectAltName=DNS:db.test"]),
    ("names", "cn.test", "root", &["subjectAltName=DNS:*.wild.test,IP:127.0.0.1"]),
    ("for-clients", "localhost", "root", &[AUTHORITY, "extendedKeyUsage=clientAuth"]),
    ("for-lists", "localhost", "root", &["keyUsage=cRLSign"]),
    ("critical", "localhost", "root", &[AUTHORITY, "1.2.3.4=critical,ASN1:NULL"]),
    ("client", "certified", "root", &[]),
    ("client-chained", "certified", "middle", &[]),
];

/// Writes `NAME.crt` and `NAME.key` for each certificate, and the other files, into `home`.
pub(super) fn make(home: &Home) {
    // From 3.2 on, OpenSSL makes a v1 certificate only when it is told to.
    let help = home.command(program("openssl")).args(["req", "-help"]).output().unwrap();
    let must_ask_for_v1: bool =
        String::from_utf8_lossy(&[help.stdout, help.stderr].concat()).contains("-x509v1");
    for (serial, &(name, common_name, issuer, extensions)) in (1..).zip(CERTIFICATES) {
        let is_rsa = name.starts_with("rsa");
        let key = if is_rsa { "rsa:2048" } else { "ec -pkeyopt ec_paramgen_curve:P-256" };
        let files = format!("-keyout {name}.key -out request");
        openssl(home, &format!("req -new -nodes -newkey {key} -subj /CN={common_name} {files}"));

        // One that lasts no days has expired by the time that the table comes to it.
        let days: u32 = if name.starts_with("expired") { 0 } else { 2 };
        let (command, own_key) = if extensions.is_empty() && must_ask_for_v1 {
            ("req -x509v1 -config /dev/null", "-key")
        } else {
            ("x509 -req", "-signkey")
        };
        let mut sign = format!("{command} -in request -set_serial {serial} -days {days}");
        if issuer == name {
            sign += &format!(" {own_key} {name}.key");
        } else {
            sign += &format!(" -CA {issuer}.crt -CAkey {issuer}.key");
        }
        sign += match name {
            "rsa-pss" => " -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:digest",
            "sha384" => " -sha384",
            _ => "",
        };
        if !extensions.is_empty() {
            home.write("extensions", &extensions.join("\n"));
            sign += " -extfile extensions";
        }
        // Each file also holds the issuers, except for the root.
        let mut chain = openssl(home, &sign);
        if CERTIFICATES.iter().any(|other| other.0 == issuer && other.2 != issuer) {
            chain += &read(home, &format!("{issuer}.crt"));
        }
        home.write(&format!("{name}.crt"), &chain);
    }
    assert!(openssl(home, "x509 -in v1.crt -noout -text").contains("Version: 1"));
    home.write("both.crt", &(read(home, "middle.crt") + &read(home, "root.crt")));
    openssl(home, "pkey -in client.key -outform DER -out client.der");
    openssl(home, "pkey -in client.key -aes256 -passout pass:secret -out client.locked");
    openssl(home, "ec -in client.key -aes256 -passout pass:secret -out client.old");
    make_revocation_lists(home);
}

fn make_revocation_lists(home: &Home) {
    let clean = revocation_list(home, "root", &[], "-crldays 2");
    let clean_middle = revocation_list(home, "middle", &[], "-crldays 2");
    let revoked = revocation_list(home, "root", &["v1", "modern", "middle"], "-crldays 2");
    let past = "-crl_lastupdate 20200101000000Z -crl_nextupdate 20200102000000Z";
    home.write("clean.crl", &clean);
    home.write("clean-both.crl", &(clean.clone() + &clean_middle));
    home.write("revoked.crl", &(revoked.clone() + &clean_middle));
    home.write("stale.crl", &revocation_list(home, "root", &[], past));
    home.write("forged.crl", &revocation_list(home, "namesake", &[], "-crldays 2"));
    home.write("v2.crl", &revocation_list(home, "root", &[], "-crldays 2 -crlexts more"));

    let hash = openssl(home, "crl -in clean.crl -noout -hash");
    for (folder, list) in [("clean", clean), ("revoked", revoked)] {
        fs::create_dir(home.path().join(folder)).unwrap();
        home.write(&format!("{folder}/{}.r0", hash.trim()), &list);
    }
}

fn revocation_list(home: &Home, issuer: &str, revoked: &[&str], options: &str) -> String {
    home.write("index", "");
    home.write(
        "ca.cnf",
        "[ca]\ndefault_ca=ours\n[ours]\ndatabase=index\ndefault_md=sha256\nunique_subject=no\n\
         [more]\nauthorityKeyIdentifier=keyid\n",
    );
    let authority = format!("ca -config ca.cnf -cert {issuer}.crt -keyfile {issuer}.key");
    for name in revoked {
        openssl(home, &format!("{authority} -revoke {name}.crt"));
    }
    openssl(home, &format!("{authority} -gencrl {options}"))
}

fn openssl(home: &Home, arguments: &str) -> String {
    output(home.command(program("openssl")).args(arguments.split_whitespace()))
}

fn read(home: &Home, name: &str) -> String {
    fs::read_to_string(home.path().join(name)).unwrap()
}
