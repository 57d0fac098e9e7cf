//! The proxy variables, each in a process of its own, and logins in URLs.

use std::env;
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};
use std::process::Command;
use std::thread::{self, JoinHandle};

use millpond_ops::{Format, Source, UrlSource};

const URL: &str = "MILLPOND_TEST_URL";
const DOCUMENT: &str = "[pools.a]";

/// A server that answers once, and returns the request that it saw.
fn serve_once() -> (SocketAddr, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let server = thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        let lines = BufReader::new(&socket).lines().map(Result::unwrap);
        let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        write!(socket, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{DOCUMENT}", DOCUMENT.len())
            .unwrap();
        request.join("\n")
    });
    (address, server)
}

/// What comes of a fetch in a process that has only these variables.
fn fetch_with(url: &str, variables: &[(&str, String)]) -> String {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([
        "--exact",
        "--nocapture",
        "config::proxies::plain_http_is_forwarded_with_no_tunnel",
    ]);
    command.env_clear().env(URL, url).envs(variables.iter().cloned());
    String::from_utf8(command.output().unwrap().stdout).unwrap()
}

#[test]
fn plain_http_is_forwarded_with_no_tunnel() {
    if let Ok(url) = env::var(URL) {
        return println!("{:?}", UrlSource::new(url, Format::Toml).unwrap().fetch());
    }
    let [(plain, seen), (secure, _)] = [serve_once(), serve_once()];
    let variables =
        [("http_proxy", format!("me:p%40ss@{plain}")), ("HTTPS_PROXY", format!("http://{secure}"))];
    let said = fetch_with("http://config.test:8500/kv?raw", &variables);
    assert!(said.contains(DOCUMENT), "{said}");
    let request = seen.join().unwrap();
    assert!(request.starts_with("GET http://config.test:8500/kv?raw HTTP/1.1"), "{request}");
    for header in ["host: config.test:8500", "proxy-authorization: Basic bWU6cEBzcw=="] {
        assert!(request.contains(header), "{request}");
    }
}

#[test]
fn https_goes_through_a_tunnel() {
    let (proxy, seen) = serve_once();
    fetch_with("https://config.test/kv", &[("https_proxy", proxy.to_string())]);
    assert!(seen.join().unwrap().starts_with("CONNECT config.test:443 "));
}

#[test]
fn a_proxy_that_cannot_be_used_is_named_without_its_password() {
    let said = fetch_with(
        "http://config.test/",
        &[("all_proxy", "socks5://me:s3cr3t@127.0.0.1:9".into())],
    );
    assert!(said.contains("all_proxy") && !said.contains("s3cr3t"), "{said}");
}

#[test]
fn a_login_in_a_url_is_percent_decoded() {
    let (address, seen) = serve_once();
    UrlSource::new(format!("http://me:p%40ss@{address}/"), Format::Toml).unwrap().fetch().unwrap();
    let request = seen.join().unwrap();
    assert!(request.contains("authorization: Basic bWU6cEBzcw=="), "{request}");
}
