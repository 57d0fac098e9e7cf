//! The routes under `/api/jobs`.

use std::sync::mpsc;
use std::thread;

use millpond_ops::{Admin, JobAdminError};
use serde_json::{Value as Json, json};

use super::client::{PATIENCE, Reply};
use super::job_store::{MockStore, PAYLOAD, SECRET};
use super::{Client, Served, TOKEN, any_port, serve};
use crate::support::{Jobs, assert_says, eventually};

/// Each change: its path under the queue, its body, and the call that the store should get.
const CHANGES: [(&str, &str, &str); 9] = [
    ("jobs/3/retry", "", "retry 3"),
    ("jobs/3/cancel", r#"{"author": "ann", "reason": "a mistake"}"#, "cancel 3"),
    ("jobs/900719925474099/delete", "", "delete 900719925474099"),
    ("jobs/3/run", "", "run_now 3"),
    ("retry", r#"{"state": "dead"}"#, "retry_all dead None None"),
    (
        "delete",
        r#"{"state": "dead", "kind": "a", "before": 4}"#,
        r#"delete_all dead Some("a") Some(4)"#,
    ),
    ("resume", r#"{"kind": ".."}"#, "resume .."),
    ("schedules/delete", r#"{"name": "nightly"}"#, "delete_schedule nightly"),
    ("pause", r#"{"kind": "mail"}"#, "pause mail"),
];

/// A server whose queue "outbox" is the store.
fn serve_store() -> (Served, MockStore) {
    let (served, store) = (serve(), MockStore::default());
    served.registry.watch_jobs("outbox", store.clone()).unwrap();
    served.registry.tick();
    (served, store)
}

fn ids(page: &Json) -> Vec<i64> {
    page["jobs"].as_array().unwrap().iter().map(|job| job["id"].as_i64().unwrap()).collect()
}

#[test]
fn a_queue_gives_its_kinds_and_schedules_and_is_counted_again_only_when_due() {
    let (Served { client, registry, .. }, store) = &serve_store();
    assert_eq!(client.get("/api/jobs").ok()[0]["operable"], true);
    let totals = client.get("/api/jobs/outbox").ok();
    let mail = json!({
        "kind": "mail", "scheduled": 0, "waiting": 0, "running": 0, "succeeded": 7, "dead": 5,
        "cancelled": 0, "oldest_wait_seconds": 0.0, "paused": false,
    });
    assert_eq!(totals["kinds"], json!([mail]));
    assert_eq!(totals["schedules"][0]["next_run"], "1970-01-01T00:00:00.000Z");

    assert_eq!(client.get("/api/jobs/outbox").ok(), totals);
    assert_eq!(store.calls(), ["kinds"]);
    (0..120).for_each(|_| registry.tick());
    client.get("/api/jobs/outbox").ok();
    assert_eq!(store.calls(), ["kinds", "kinds"]);
}

#[test]
fn a_change_shows_without_waiting_for_the_next_regular_read() {
    let (Served { client, registry, .. }, _) = &serve_store();
    client.get("/api/jobs/outbox").ok();
    client.post("/api/jobs/outbox/pause", r#"{"kind": "mail"}"#).ok();
    assert_eq!(client.get("/api/jobs/outbox").ok()["kinds"][0]["paused"], true);
    registry.tick();
    assert_eq!(registry.overview().jobs[0].paused_kinds, ["mail"]);
}

#[test]
fn a_list_is_filtered_paged_and_small_and_one_job_is_whole() {
    let (Served { client, .. }, _) = &serve_store();
    let list = |query: &str| client.get(&format!("/api/jobs/outbox/jobs?{query}")).ok();
    let first = list("state=dead&kind=mail&limit=3");
    assert_eq!((ids(&first), &first["next"]), (vec![5, 4, 3], &json!(3)));
    let last = list("before=3&limit=2");
    assert_eq!((ids(&last), &last["next"]), (vec![2, 1], &Json::Null));
    assert!(ids(&list("state=waiting")).is_empty() && ids(&list("kind=sms")).is_empty());

    let content = &first["jobs"][0]["content"];
    assert!(content["payload"].is_null() && content["result"].is_null());
    assert_eq!(content["errors"][0]["attempt"], 2);
    assert_eq!(content["errors"][0]["message"].as_str().unwrap().chars().count(), 301);

    let content = &client.get("/api/jobs/outbox/jobs/4").ok()["content"];
    assert_eq!(content["payload"], PAYLOAD);
    assert_eq!(content["errors"][0]["message"], SECRET);
}

#[test]
fn each_change_reaches_the_store() {
    let (Served { client, .. }, store) = &serve_store();
    for (index, (path, body, call)) in CHANGES.into_iter().enumerate() {
        let outcome = client.post(&format!("/api/jobs/outbox/{path}"), body).ok();
        assert_eq!(store.calls()[index], call);
        let (total, done, skipped) = if call.contains("_all") { (5, 4, 1) } else { (1, 1, 0) };
        assert_eq!(
            outcome,
            json!({ "total": total, "done": done, "skipped": skipped, "warnings": [] })
        );
    }
    let outcome = client.post("/api/jobs/outbox/pause", r#"{"kind": "mial"}"#).ok();
    assert_says(outcome["warnings"][0].as_str().unwrap(), "check the spelling");
}

#[test]
fn without_the_token_nothing_private_is_shown_and_nothing_is_changed() {
    let (served, store) = serve_store();
    let reader = Client::new(Admin::new(&served.registry).listen(any_port()).unwrap());
    let stranger = Client::new(served.client.address);
    for (path, body, _) in CHANGES {
        let path = format!("/api/jobs/outbox/{path}");
        reader.token(TOKEN).post(&path, body).is_refusal(403, "read-only", "no token");
        stranger.post(&path, body).is_refusal(401, "unauthorized", "token");
    }
    assert_eq!(store.calls(), [""; 0]);

    for path in ["", "/outbox", "/outbox/jobs", "/outbox/jobs/1"] {
        let path = format!("/api/jobs{path}");
        stranger.get(&path).is_refusal(401, "unauthorized", "token");
        let answer = reader.token(TOKEN).get(&path).ok().to_string();
        assert!(answer.contains("mail") && !answer.contains(SECRET), "{answer}");
    }

    store.fail(JobAdminError::Failed(format!("cannot decode {SECRET}")));
    for path in ["/api/jobs/outbox/jobs", "/api/jobs/outbox/jobs/1"] {
        served.client.get(path).is_refusal(502, "store", SECRET);
        let reply = reader.get(path);
        assert!(reply.status == 502 && !reply.body.contains(SECRET), "{reply:?}");
    }
}

#[test]
fn a_wrong_request_is_refused_before_it_reaches_the_store() {
    let (Served { client, .. }, store) = &serve_store();
    client.get("/api/jobs/inbox").is_refusal(404, "not-found", "no job queue");
    for (path, says) in [
        ("jobs/seven", "seven"),
        ("jobs?state=failed", "`dead`"),
        ("jobs?limit=0", "from 1 to 500"),
        ("jobs?limit=501", "from 1 to 500"),
        ("jobs?sate=dead", "sate"),
    ] {
        client.get(&format!("/api/jobs/outbox/{path}")).is_refusal(400, "invalid", says);
    }
    for (path, body, says) in [
        ("delete", "", "needs `state`"),
        ("delete", r#"{"state": "dead", "knid": "a"}"#, "knid"),
        ("delete", r#"{"state": "dead", "name": "a"}"#, "not take `name`"),
        ("jobs/1/delete", r#"{"state": "dead"}"#, "not take `state`"),
        ("jobs/1/delete", r#"{"dry_run": true}"#, "dry_run"),
        ("pause", "{}", "needs `kind`"),
    ] {
        client.post(&format!("/api/jobs/outbox/{path}"), body).is_refusal(400, "invalid", says);
    }
    client.get("/api/jobs/outbox/jobs/1/delete").is_refusal(405, "invalid", "GET");
    assert_eq!(store.calls(), [""; 0]);
}

#[test]
fn the_stores_errors_keep_their_meaning() {
    let (Served { client, .. }, store) = &serve_store();
    for (error, status, kind, says) in [
        (JobAdminError::Invalid("why".into()), 400, "invalid", "why"),
        (JobAdminError::NotFound("why".into()), 404, "not-found", "why"),
        (JobAdminError::Conflict("why".into()), 409, "conflict", "why"),
        (JobAdminError::Failed("why".into()), 502, "store", "why; the change may still"),
    ] {
        store.fail(error);
        client.post("/api/jobs/outbox/jobs/1/retry", "").is_refusal(status, kind, says);
    }
}

#[test]
fn a_queue_that_only_counts_is_listed_and_says_what_it_lacks() {
    let Served { client, registry, .. } = &serve();
    registry.watch_jobs("own", Jobs::with("mail", |jobs| jobs.waiting = 3)).unwrap();
    registry.tick();
    let queue = &client.get("/api/jobs").ok()[0];
    assert_eq!((&queue["operable"], &queue["waiting"]), (&json!(false), &json!(3)));
    client.get("/api/jobs/own/jobs").is_refusal(501, "unsupported", "only the counts");
    client.post("/api/jobs/own/jobs/1/retry", "").is_refusal(501, "unsupported", "only the counts");
}

#[test]
fn a_store_that_hangs_gets_few_calls_and_stalls_nothing_else() {
    let (served, store) = serve_store();
    served.registry.watch_jobs("healthy", MockStore::default()).unwrap();

    // The API is mounted on a runtime with one thread, which any blocking call would stop.
    let service = Admin::new(&served.registry).token(TOKEN).into_service().unwrap();
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(1).enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind(any_port())).unwrap();
    let client = Client::new(listener.local_addr().unwrap()).token(TOKEN);
    let app = axum::Router::new().fallback_service(service);
    runtime.spawn(axum::serve(listener, app).into_future());

    store.set_hanging(true);
    let (replied, replies) = mpsc::channel();
    for _ in 0..17 {
        let (stream, replied) = (client.start("GET", "/api/jobs/outbox/jobs", ""), replied.clone());
        thread::spawn(move || replied.send(Reply::read(stream)));
    }
    replies.recv_timeout(PATIENCE).unwrap().is_refusal(503, "unavailable", "earlier calls");
    let retry = client.start_post("/api/jobs/outbox/jobs/1/retry", "");
    eventually(|| store.calls().len() == 5);

    assert_eq!(client.get("/metrics").status, 200);
    for path in ["/healthz", "/api/jobs", "/api/jobs/healthy", "/api/jobs/healthy/jobs"] {
        client.get(path).ok();
    }
    client.post("/api/pools/orders/changes", r#"{"set": {"max_threads": 4}}"#).ok();
    assert_eq!(store.calls().iter().filter(|call| *call == "list").count(), 4);

    store.set_hanging(false);
    Reply::read(retry).ok();
}
