//! A registry that follows a real Consul, with access control and TLS.

use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use millpond::ManualClock;
use millpond_ops::{Format, Registry, Source, UrlSource};
use serde_json::json;
use tempfile::TempDir;

use crate::support::{DEADLINE, assert_says};

const TOKEN: &str = "5ec3e7a0-0000-4000-8000-000000000001";
const URL: &str = "MILLPOND_TEST_CONSUL";

struct Consul {
    process: Child,
    http: u16,
    https: u16,
    folder: TempDir,
}

impl Consul {
    fn start() -> Self {
        let folder = TempDir::new().unwrap();
        make_certificates(folder.path());
        let listeners = [(); 4].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [http, https, server, gossip] = listeners.map(|it| it.local_addr().unwrap().port());
        let config = json!({
            "bind_addr": "127.0.0.1",
            "client_addr": "127.0.0.1",
            "disable_update_check": true,
            "ports": {
                "http": http, "https": https, "server": server, "serf_lan": gossip,
                "serf_wan": -1, "dns": -1, "grpc": -1,
            },
            "cert_file": "server.pem",
            "key_file": "server.key",
            "acl": { "enabled": true, "default_policy": "deny", "tokens": { "master": TOKEN } },
        });
        fs::write(folder.path().join("consul.json"), config.to_string()).unwrap();
        let mut command = Command::new("consul");
        command.args(["agent", "-dev", "-config-file=consul.json"]).current_dir(&folder);
        let process = command.stdout(Stdio::null()).spawn().expect("consul is installed");
        Self { process, http, https, folder }
    }

    /// It tries until the server has elected itself.
    fn put(&self, document: &str) {
        let mut command = Command::new("consul");
        command.args(["kv", "put", &format!("-http-addr=127.0.0.1:{}", self.http)]);
        command.args(["-token", TOKEN, "shop/pools", document]);
        let start = Instant::now();
        while !command.output().unwrap().status.success() {
            assert!(start.elapsed() < DEADLINE, "{:?}", command.output());
            thread::sleep(Duration::from_millis(50));
        }
    }
}

impl Drop for Consul {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

/// An authority, and its certificate for `localhost`.
fn make_certificates(folder: &Path) {
    let common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    for rest in [
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=localhost -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE",
    ] {
        let arguments = common.split(' ').chain(rest.split(' '));
        let made = Command::new("openssl").args(arguments).current_dir(folder).output().unwrap();
        assert!(made.status.success(), "{made:?}");
    }
}

fn source(url: &str) -> UrlSource {
    UrlSource::new(url, Format::Toml).unwrap().timeout(DEADLINE).header("X-Consul-Token", TOKEN)
}

#[test]
#[ignore = "needs Consul and OpenSSL"]
fn a_registry_follows_a_key_and_outlasts_the_server() {
    let consul = Consul::start();
    consul.put("[pools.orders]\nthreads = 2 # 促销");
    let key = format!("http://127.0.0.1:{}/v1/kv/shop/pools", consul.http);
    let cache = TempDir::new().unwrap();
    let build = || {
        let builder = Registry::builder().source(source(&format!("{key}?raw")));
        builder.cache(cache.path().join("pools.toml")).clock(&ManualClock::default()).build()
    };
    let threads = |registry: &Registry| registry.pool("orders").unwrap().settings().max_threads;
    let registry = build().unwrap();
    assert_eq!(threads(&registry), 2);
    for (document, is_good) in [("threads = 5", true), ("thraeds = 9", false)] {
        consul.put(&format!("[pools.orders]\n{document}"));
        registry.tick();
        assert_eq!((threads(&registry), registry.health().is_healthy()), (5, is_good));
    }

    let mut anonymous =
        UrlSource::new(format!("{key}?raw"), Format::Toml).unwrap().timeout(DEADLINE);
    assert_says(anonymous.fetch().unwrap_err().to_string(), "403");
    assert_says(source(&format!("{key}-missing?raw")).fetch().unwrap_err().to_string(), "404");
    assert!(Registry::builder().source(source(&key)).build().is_err());

    drop((consul, registry));
    let restarted = build().unwrap();
    assert_eq!((threads(&restarted), restarted.health().is_healthy()), (5, false));
}

#[test]
#[ignore = "needs Consul and OpenSSL"]
fn https_needs_a_trusted_root_and_the_right_name() {
    // The roots come from the environment, so each fetch has a process of its own.
    if let Ok(url) = env::var(URL) {
        return println!("{:?}", source(&url).fetch());
    }
    let consul = Consul::start();
    consul.put("[pools.orders]");
    let other = consul.folder.path().join("other");
    fs::create_dir(&other).unwrap();
    make_certificates(&other);
    for (host, root, says) in [
        ("localhost", "ca.pem", "Ok(\"[pools.orders]\")"),
        ("localhost", "other/ca.pem", "invalid peer certificate"),
        ("127.0.0.1", "ca.pem", "not valid for name"),
    ] {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", "--ignored", "--nocapture"]);
        command.arg("config::consul::https_needs_a_trusted_root_and_the_right_name").env_clear();
        command.env(URL, format!("https://{host}:{}/v1/kv/shop/pools?raw", consul.https));
        let output = command.env("SSL_CERT_FILE", consul.folder.path().join(root)).output();
        assert_says(String::from_utf8(output.unwrap().stdout).unwrap(), says);
    }
}
