//! Addresses, tokens, and servers that are absent or something else.

use std::net::{TcpListener, TcpStream};

use crate::support::{Manual, Run, Service, Stranger, TOKEN, millpond};

fn status(url: &str) -> Run {
    Run::of(&mut millpond(url, &["status"]))
}

#[test]
fn a_wrong_token_and_a_missing_one_are_told_apart() {
    let service = Service::start();
    let with = |token| Run::of(millpond(&service.url, &["status"]).env("MILLPOND_TOKEN", token));
    with(format!("{TOKEN}-2")).fails(4, &["does not accept the token", "token_env"]);
    with(String::new()).fails(4, &["MILLPOND_TOKEN is not set"]);
    with(format!("{TOKEN}\nmore")).fails(2, &["line break"]);
    with(format!("{TOKEN}\r\n")).says(&["orders"]);
}

#[test]
fn a_service_with_no_token_is_read_only() {
    let service = Manual::with(|admin| admin);
    service.run(&["status"]).says(&["orders"]);
    service.run(&["set", "orders", "threads=8"]).fails(4, &["read-only", "token_env"]);
    assert_eq!(service.run(&["pause", "orders", "--json"]).json(4)["error"]["kind"], "read-only");
}

#[test]
fn the_read_token_is_told_that_a_change_needs_the_other() {
    let service = Manual::with(|admin| admin.token("another-token-for-changes").read_token(TOKEN));
    service.run(&["set", "orders", "threads=8"]).fails(4, &["needs the full token"]);
}

#[test]
fn an_absent_service_is_named() {
    // The near end of a connection holds a port on which nothing listens.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let holder = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let address = holder.local_addr().unwrap().to_string();
    status(&address).fails(3, &["cannot reach", &address, "refused", "is the service running?"]);
    let run = Run::of(&mut millpond(&address, &["pause", "orders", "--json"]));
    assert_eq!(run.json(3)["error"]["kind"], "unreachable");
}

#[test]
fn a_silent_server_times_out_and_leaves_a_change_in_doubt() {
    let server = Stranger::saying(String::new());
    let run = |args| Run::of(millpond(&server.url, args).args(["--timeout", "200ms"]));
    run(&["status", "orders"]).fails(3, &["did not answer within 200ms", "--timeout"]);
    run(&["pause", "orders"]).fails(3, &["may have been applied"]);
}

#[test]
fn something_else_at_the_address_is_called_that_and_never_quoted() {
    for server in [
        Stranger::http("200 OK", &format!("<html>{TOKEN}</html>")),
        Stranger::http("200 OK", "{}"),
        Stranger::http("404 Not Found", TOKEN),
        Stranger::saying("-ERR unknown command\r\n\r\n".into()),
    ] {
        for args in [&["status"][..], &["status", "orders"], &["pause", "orders"]] {
            Run::of(&mut millpond(&server.url, args)).fails(3, &["is not Millpond's admin API"]);
        }
    }
}

#[test]
fn a_wrong_prefix_is_not_taken_for_a_wrong_name() {
    let service = Manual::start();
    let url = format!("{}/ops", service.url);
    Run::of(&mut millpond(&url, &["status", "orders"])).fails(3, &["not under that path"]);
}

#[test]
fn https_to_a_plain_server_says_so() {
    let service = Manual::start();
    status(&service.url.replace("http", "https")).fails(3, &["TLS with https://", "plain http"]);
}

#[test]
fn host_and_port_take_a_mount_prefix() {
    let server = Stranger::http("200 OK", "[]");
    let url = format!("{}/internal/pools/", server.url.trim_start_matches("http://"));
    Run::of(&mut millpond(&url, &["history", "orders"])).says(&["no revisions"]);
    let request = server.requests.try_recv().unwrap();
    assert!(request.starts_with("GET /internal/pools/api/pools/orders/history "), "{request}");
}

#[test]
fn the_token_does_not_follow_a_redirect() {
    let elsewhere = Stranger::http("200 OK", "{}");
    let server = Stranger::http(&format!("302 Found\r\nlocation: {}/", elsewhere.url), "");
    status(&server.url).fails(3, &["no redirect is followed"]);
    assert!(server.requests.try_recv().unwrap().contains(TOKEN));
    assert!(elsewhere.requests.try_recv().is_err());
}

#[test]
fn loopback_bypasses_a_proxy() {
    let (service, proxy) = (Manual::start(), Stranger::http("502 Bad Gateway", ""));
    let variables = ["ALL_PROXY", "HTTP_PROXY", "http_proxy"].map(|name| (name, &proxy.url));
    Run::of(millpond(&service.url, &["status"]).envs(variables)).says(&["orders"]);
    assert!(proxy.requests.try_recv().is_err());
}

#[test]
fn a_secret_in_the_address_is_refused_and_not_repeated() {
    let server = Stranger::http("200 OK", "{}");
    status(&server.url.replace("//", &format!("//admin:{TOKEN}@"))).fails(2, &["MILLPOND_TOKEN"]);
    status(&format!("{}/?token={TOKEN}", server.url)).fails(2, &["MILLPOND_TOKEN"]);
    assert!(server.requests.try_recv().is_err());
}
