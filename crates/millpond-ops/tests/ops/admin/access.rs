use millpond_ops::{Admin, ErrorKind};
use serde_json::json;

use super::job_store::MockStore;
use super::{Client, TOKEN, any_port, serve};

/// The manual's routes of one method, but for `/healthz`, on the pool `orders` and the queue `outbox`.
fn routes(method: &str) -> Vec<String> {
    let manual = include_str!("../../../../../docs/admin-api.md");
    let paths = manual.split('`').filter_map(|code| code.strip_prefix(method)?.strip_prefix(' '));
    let fill = |path: &str| {
        path.replace("{name}", "orders").replace("{queue}", "outbox").replace("{id}", "1")
    };
    paths.filter(|path| *path != "/healthz").map(fill).collect()
}

#[test]
fn all_data_needs_the_token() {
    let served = serve();
    let nobody = Client::new(served.client.address);
    let strangers = [
        nobody.token("open-sesamE"),
        nobody.token("open"),
        nobody.token(""),
        nobody.header("Authorization", &format!("Basic {TOKEN}")),
        nobody,
    ];
    for client in strangers {
        let reads = routes("GET").into_iter().map(|path| client.get(&path));
        let writes = routes("POST").into_iter().map(|path| client.post(&path, ""));
        for reply in reads.chain(writes) {
            reply.is_refusal(401, "unauthorized", "token");
            assert!(reply.head.contains("www-authenticate: Bearer"));
            assert!(!reply.body.contains(TOKEN));
        }
    }
    assert_eq!(served.registry.status("orders").unwrap().revision, 1);

    let operator = served.client.header("Authorization", &format!("bearer  {TOKEN}"));
    assert_eq!(operator.get("/api/access").ok(), json!({"writable": true}));
}

#[test]
fn the_read_token_and_anonymous_callers_read_but_change_nothing() {
    let served = serve();
    served.registry.watch_jobs("outbox", MockStore::default()).unwrap();
    let admin = || Admin::new(&served.registry).token(TOKEN).read_token("scraper");
    let closed = Client::new(admin().listen(any_port()).unwrap());
    let open = Client::new(admin().allow_anonymous_reads().listen(any_port()).unwrap());
    assert_eq!(
        [closed.get("/metrics").status, open.token("wrong").get("/metrics").status],
        [401; 2]
    );
    for reader in [closed.token("scraper"), open.clone()] {
        assert_eq!(reader.get("/metrics").status, 200);
        assert_eq!(reader.get("/api/access").ok(), json!({"writable": false}));
        assert!(reader.get("/api/jobs/outbox/jobs/1").ok()["content"].is_null());
        for path in routes("POST") {
            reader.post(&path, "").is_refusal(403, "read-only", "full token");
        }
    }
    assert!(open.token(TOKEN).get("/api/jobs/outbox/jobs/1").ok()["content"].is_object());
    assert!(admin().read_token(TOKEN).into_service().unwrap_err().to_string().contains("differ"));
}

#[test]
fn with_no_token_it_reads_and_rehearses_but_changes_nothing() {
    let served = serve();
    served.registry.watch_jobs("outbox", MockStore::default()).unwrap();
    let client = Client::new(Admin::new(&served.registry).listen(any_port()).unwrap());
    assert_eq!(client.get("/api/access").ok(), json!({"writable": false}));
    for path in routes("GET") {
        assert_eq!(
            client.get(&path).status,
            if ["/api/fleet", "/api/incidents/1"].contains(&&*path) { 404 } else { 200 },
            "{path}"
        );
    }
    for path in routes("POST") {
        let reply = client.token("any").post(&path, "");
        reply.is_refusal(403, "read-only", "token_env");
    }
    let body = r#"{"set": {"max_threads": 4}, "dry_run": true}"#;
    let receipt = client.post("/api/pools/orders/changes", body).ok();
    assert_eq!(receipt["differences"], json!([{"key": "max_threads", "old": 2, "new": 4}]));
    assert_eq!(served.registry.status("orders").unwrap().revision, 1);
}

#[test]
fn with_no_token_it_stays_on_loopback() {
    let error = Admin::new(&serve().registry).listen(([0, 0, 0, 0], 0).into()).unwrap_err();
    assert!(error.to_string().contains("needs a token"), "{error}");
}

#[test]
fn an_unusable_token_or_host_is_refused_and_no_token_is_shown() {
    let registry = serve().registry;
    for token in ["", " \n", "secret\nsecret", "secret-é"] {
        let error = Admin::new(&registry).token(token).listen(any_port()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config);
        assert!(!format!("{error:?}").contains("secret"));
    }
    for host in ["", "https://orders.internal", "*.internal"] {
        let error = Admin::new(&registry).host(host).into_service().unwrap_err();
        assert!(error.to_string().contains("is not a name"), "{error}");
    }
    let admin = Admin::new(&registry).token("secret");
    assert!(!format!("{admin:?}").contains("secret"));
    assert!(!format!("{:?}", admin.into_service().unwrap()).contains("secret"));
}

#[test]
fn it_answers_only_to_its_own_names() {
    let served = serve();
    let ask = |host| served.client.header("Host", host).get("/api/access");
    for host in ["localhost", "LOCALHOST:80", "192.0.2.7:7878", "[::1]:1", "orders.internal.:443"] {
        assert_eq!(ask(host).status, 200, "{host}");
    }
    for host in ["other.example", "localhost.example", "127.0.0.1.example", "a@localhost", "é"] {
        ask(host).is_refusal(403, "forbidden", "`hosts`");
    }
}

#[test]
fn it_answers_only_its_own_pages() {
    let served = serve();
    let pause = |origin| served.client.header("Origin", origin).post("/api/pools/orders/pause", "");
    for origin in ["https://other.example", "null", "http://127.0.0.1:1", "http://localhost"] {
        pause(origin).is_refusal(403, "forbidden", "Origin");
    }
    assert_eq!(served.registry.status("orders").unwrap().state, "running");
    for origin in [&format!("http://{}", served.client.address), "https://orders.internal"] {
        assert_eq!(pause(origin).status, 200, "{origin}");
    }
}

#[test]
fn healthz_is_open_to_all_and_says_one_thing() {
    let served = serve();
    let probe = Client::new(served.client.address).header("Host", "balancer.example");
    assert_eq!(probe.get("/healthz").ok(), json!({"healthy": true}));

    std::fs::remove_file(served.folder.config()).unwrap();
    (0..3).for_each(|_| served.registry.tick());
    assert_eq!(probe.get("/healthz").ok(), json!({"healthy": false}));
}
