use std::process::Command;
use std::sync::{Mutex, mpsc};

use millpond::Pool;
use millpond_ops::Admin;
use serde_json::json;

use super::client::{PATIENCE, Reply};
use super::{Folder, TOKEN, any_port, serve};

const CHANGES: &str = "/api/pools/orders/changes";

#[test]
fn a_change_is_applied_recorded_and_rolled_back() {
    let served = serve();
    let (client, pool) = (&served.client, served.registry.pool("orders").unwrap());
    let body = json!({
        "set": {"max_threads": 6, "queue_timeout": "800ms", "core_timeout": true},
        "author": "on-call", "reason": "sale", "if_revision": 1, "guard": "30s", "expires_after": "1h",
    });
    let receipt = client.post(CHANGES, &body.to_string()).ok();
    assert_eq!((&receipt["applied"], &receipt["revision"]), (&json!(true), &json!(2)));
    assert!(receipt["guard"].is_object() && receipt["expires"].is_string(), "{receipt}");
    assert_eq!(pool.settings().max_threads, 6);

    let record = &client.get("/api/pools/orders/history").ok()[1];
    assert_eq!((&record["author"], &record["reason"]), (&json!("on-call"), &json!("sale")));

    client.post(CHANGES, r#"{"unset": ["max_threads"]}"#).ok();
    assert_eq!(pool.settings().max_threads, 2);
    client.post("/api/pools/orders/rollback", "").ok();
    assert_eq!(pool.settings().max_threads, 6);
    client.post("/api/pools/orders/rollback", r#"{"to": 1}"#).ok();
    assert_eq!(client.get("/api/pools/orders").ok()["settings"]["queue_timeout"], "none");
}

#[test]
fn a_pool_pauses_and_resumes() {
    let served = serve();
    for (verb, state) in [("pause", "paused"), ("resume", "running")] {
        served.client.post(&format!("/api/pools/orders/{verb}"), "").ok();
        assert_eq!(served.registry.status("orders").unwrap().state, state);
    }
}

#[test]
fn a_body_saved_on_windows_is_read() {
    let served = serve();
    let body = "\u{feff}{\r\n  \"set\": {\"concurrency\": \"5\"}\r\n}\r\n";
    served.client.post("/api/pools/db/changes", body).ok();
    assert_eq!(served.registry.status("db").unwrap().settings["concurrency"], 5);
}

#[test]
fn a_refusal_says_why_and_changes_nothing() {
    let served = serve();
    let post = |body: &str| served.client.post(CHANGES, body);
    let nested = format!(r#"{{"set": {{"threads": {}"#, "[".repeat(50_000));
    for (body, says) in [
        ("", "no setting"),
        ("max_threads=4", "JSON object"),
        (r#"[{"max_threads": 4}]"#, "JSON object"),
        (r#"{"set": {"max_threads": 4}"#, "line 1"),
        (r#"{"set": {"max_threads": 4}, "dryrun": true}"#, "dry_run"),
        (r#"{"set": {"max_threads": 4}, "dry_run": null}"#, "boolean"),
        (r#"{"set": {"max_threads": 4}, "set": {}}"#, "duplicate"),
        (r#"{"set": {"max_threads": 4, "max_threads": 5}}"#, "twice"),
        (r#"{"set": {"max_thread": 4}}"#, "max_threads"),
        (r#"{"set": {"max_threads": null}}"#, "unset"),
        (r#"{"set": {"max_threads": [4]}}"#, "a number"),
        (r#"{"set": {"max_threads": 4}, "guard": 30}"#, "guard: "),
        (r#"{"set": {"max_threads": 4}, "to": 1}"#, "rollback"),
        (&nested, "recursion"),
    ] {
        post(body).is_refusal(400, "invalid", says);
    }
    post(r#"{"set": {"max_threads": 9}}"#).is_refusal(422, "out-of-bounds", "8");
    post(r#"{"set": {"max_threads": 4}, "if_revision": 7}"#).is_refusal(409, "conflict", "7");
    let pause = served.client.post("/api/pools/orders/pause", r#"{"set": {"max_threads": 4}}"#);
    pause.is_refusal(400, "invalid", "no settings");
    assert_eq!(served.registry.status("orders").unwrap().revision, 1);
}

#[test]
fn a_blocked_change_holds_up_no_read_and_keeps_its_connection() {
    let served = serve();
    let ((entered, has_entered), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let released = Mutex::new(released);
    let builder = Pool::builder("slow").threads(1).thread_spawner(move |thread, body| {
        if std::thread::current().name() == Some("millpond-change") {
            entered.send(()).unwrap();
            let _ = released.lock().unwrap().recv();
        }
        thread.spawn(body)
    });
    let pool = builder.build().unwrap();
    served.registry.register(&pool).unwrap();
    let (_finish, finished) = mpsc::channel::<()>();
    pool.execute(move || assert!(finished.recv().is_err())).unwrap();
    pool.execute(|| ()).unwrap();

    let blocked = served.client.start_post("/api/pools/slow/changes", r#"{"set": {"threads": 2}}"#);
    has_entered.recv_timeout(PATIENCE).unwrap();
    let _crowd: Vec<_> = (0..140).map(|_| served.client.send("")).collect();
    for path in ["/metrics", "/api/overview", "/api/pools/slow", "/api/pools/slow/history"] {
        assert_eq!(served.client.get(path).status, 200);
    }
    let second = served.client.post(CHANGES, r#"{"set": {"max_threads": 4}}"#);
    second.is_refusal(503, "unavailable", "nothing changed");

    drop(release);
    assert_eq!(Reply::read(blocked).ok()["applied"], true);
    assert_eq!(served.client.post(CHANGES, r#"{"set": {"max_threads": 5}}"#).ok()["revision"], 2);
}

#[test]
fn a_mangled_body_is_read_or_refused() {
    let served = serve();
    let body =
        r#"{"set": {"max_threads": 4}, "unset": ["keep_alive"], "guard": "30s", "dry_run": true}"#;
    crate::fuzz::fuzz(300, &[body, "{\"s\u{202e}et\": {}}"], |body| {
        match served.client.post(CHANGES, body) {
            reply if reply.status == 200 => Ok(()),
            reply if (400..500).contains(&reply.status) => Err(reply.body),
            reply => panic!("{reply:?}"),
        }
    });
}

#[test]
#[ignore = "needs bash and curl"]
fn the_examples_of_the_manual_run() {
    let folder = Folder::with("[pools.orders]\nthreads = 2");
    let registry = folder.build().unwrap();
    let address = Admin::new(&registry).token(TOKEN).listen(any_port()).unwrap();
    let manual = include_str!("../../../../../docs/admin-api.md");
    let script = manual.split_once("```sh").unwrap().1.split_once("```").unwrap().0;
    let script = script.replace("127.0.0.1:7878", &address.to_string());
    let script = script.replace("curl ", "curl --fail --noproxy '*' ");
    let ran = Command::new("bash").args(["-ec", &script]).env("MILLPOND_TOKEN", TOKEN).output();
    assert!(ran.as_ref().unwrap().status.success(), "{ran:?}");
    assert_eq!(registry.status("orders").unwrap().revision, 3);
}

#[test]
fn a_refusal_names_every_wrong_field() {
    let served = serve();
    let wrong = |body: serde_json::Value| -> Vec<String> {
        let reply = served.client.post(CHANGES, &body.to_string());
        let answer: serde_json::Value = serde_json::from_str(&reply.body).unwrap();
        answer["error"]["fields"].as_object().unwrap().keys().cloned().collect()
    };
    let set = json!({"max_threads": 9, "deadline": "5", "queue_capacity": 20});
    assert_eq!(wrong(json!({"set": set})), ["deadline", "max_threads"]);
    assert_eq!(wrong(json!({"set": {"core_threads": 3}})), ["core_threads", "max_threads"]);
    assert_eq!(wrong(json!({"set": {"max_threads": 3}, "guard": "1h"})), ["guard"]);
}
