use std::io::Read;
use std::net::TcpListener;

use axum::Router;
use axum::routing::get;
use millpond_ops::{Admin, ErrorKind};

use super::{Client, Folder, POOLS, TOKEN, any_port};

fn with_admin(lines: &str) -> Folder {
    Folder::with(&format!("{POOLS}\n[history]\nfile = 'history.jsonl'\n[admin]\n{lines}"))
}

#[test]
fn the_config_starts_a_server() {
    // Setting a variable would race with other tests, so this borrows one of Cargo's.
    let lines = "listen = '127.0.0.1:0'\ntoken_env = 'CARGO_PKG_NAME'\nhosts = ['orders.internal']";
    let folder = with_admin(lines);
    let registry = folder.build().unwrap();
    let client = Client::new(registry.admin_address().unwrap()).header("Host", "orders.internal");
    assert_eq!(client.get("/api/access").status, 401);
    assert_eq!(client.token("millpond-ops").get("/api/access").ok()["writable"], true);

    assert_eq!(Folder::with(POOLS).build().unwrap().admin_address(), None);
}

#[test]
fn a_server_that_cannot_start_fails_the_build_before_history_is_written() {
    let taken = TcpListener::bind(any_port()).unwrap();
    let address = taken.local_addr().unwrap();
    let unset = "listen = '127.0.0.1:0'\ntoken_env = 'MILLPOND_NEVER_SET'";
    for (lines, kind, says) in [
        (format!("listen = '{address}'"), ErrorKind::Io, format!("cannot listen on {address}")),
        (unset.into(), ErrorKind::Config, "MILLPOND_NEVER_SET is not set".into()),
    ] {
        let folder = with_admin(&lines);
        let error = folder.build().unwrap_err();
        assert_eq!(error.kind(), kind);
        assert!(error.to_string().contains(&says), "{error}");
        assert!(!folder.0.path().join("history.jsonl").exists());
    }
}

#[tokio::test]
async fn dropping_the_registry_in_async_code_frees_the_port_and_closes_connections() {
    let folder = with_admin("listen = '127.0.0.1:0'");
    let registry = folder.build().unwrap();
    let client = Client::new(registry.admin_address().unwrap());
    let mut open = client.send("GET /healthz HTTP/1.1\r\n\r\n");
    open.peek(&mut [0]).unwrap();

    drop(registry);
    TcpListener::bind(client.address).unwrap();
    open.read_to_end(&mut Vec::new()).unwrap();
}

#[test]
fn a_mounted_api_needs_a_token() {
    let registry = Folder::with(POOLS).build().unwrap();
    let error = Admin::new(&registry).into_service().unwrap_err();
    assert!(error.to_string().contains("allow_anonymous_reads"), "{error}");
}

#[test]
fn it_mounts_in_an_axum_router_under_any_prefix() {
    let folder = Folder::with(POOLS);
    let admin = Admin::new(&folder.build().unwrap()).token(TOKEN).into_service().unwrap();
    let app = Router::new()
        .route("/orders", get(async || "the program's own"))
        .nest_service("/internal/millpond", admin.clone())
        .nest_service("/tenants/{name}", admin);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind(any_port())).unwrap();
    let nobody = Client::new(listener.local_addr().unwrap());
    runtime.spawn(axum::serve(listener, app).into_future());

    assert_eq!(nobody.get("/orders").body, "the program's own");
    let client = nobody.token(TOKEN);
    for (prefix, threads) in [("/internal/millpond", 3), ("/tenants/north", 4)] {
        let pool = format!("{prefix}/api/pools/orders");
        assert_eq!(nobody.get(&format!("{prefix}/healthz")).ok()["healthy"], true);
        assert_eq!(nobody.get(&pool).status, 401);
        assert_eq!(client.header("Host", "other.example").get(&pool).status, 403);
        let body = format!(r#"{{"set": {{"threads": {threads}}}}}"#);
        client.post(&format!("{pool}/changes"), &body).ok();
        assert_eq!(client.get(&pool).ok()["settings"]["max_threads"], threads);
    }
}
