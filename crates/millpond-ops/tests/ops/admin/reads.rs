use std::sync::mpsc;

use millpond::Pool;
use millpond_ops::{Overview, Summary};
use serde_json::json;

use super::serve;

#[test]
fn the_overview_reads_back_as_its_type() {
    let served = serve();
    let overview: Overview =
        serde_json::from_value(served.client.get("/api/overview").ok()).unwrap();
    assert_eq!(overview.pools[0].settings["max_threads"], 2);
    assert_eq!(overview.limiters[0].name, "db");
}

#[test]
fn firing_alerts_read_back_as_their_type() {
    let served = serve();
    std::fs::remove_file(served.folder.config()).unwrap();
    (0..11).for_each(|_| served.registry.tick());
    let alerts: Vec<millpond_ops::Alert> =
        serde_json::from_value(served.client.get("/api/alerts").ok()).unwrap();
    assert!(alerts.iter().map(|alert| alert.rule).eq([millpond_ops::Rule::ConfigSource]));
}

#[test]
fn metrics_are_prometheus_text() {
    let reply = serve().client.get("/metrics");
    assert!(reply.head.contains("content-type: text/plain; version=0.0.4"), "{reply:?}");
    assert!(reply.body.contains(r#"millpond_pool_max_threads{pool="orders"} 2"#), "{reply:?}");
}

#[test]
fn a_name_is_percent_decoded() {
    let served = serve();
    served.registry.register(&Pool::builder("a/b é?").threads(1).build().unwrap()).unwrap();
    assert_eq!(served.client.get("/api/pools/a%2Fb%20%C3%A9%3F").ok()["name"], "a/b é?");
    served.client.get("/api/pools/%FF").is_refusal(400, "invalid", "UTF-8");
    served.client.get("/api/pools/ordrs").is_refusal(404, "not-found", "\"orders\"");
}

#[test]
fn a_series_has_the_length_and_step_asked_for() {
    let served = serve();
    (0..10).for_each(|_| served.registry.tick());
    let ask = |query| served.client.get(&format!("/api/pools/orders/series{query}"));
    for (query, points) in
        [("", 10), ("?seconds=4", 4), ("?seconds=6&step=3", 2), ("?seconds=4294967295", 10)]
    {
        let series: Vec<Summary> = serde_json::from_value(ask(query).ok()).unwrap();
        assert_eq!(series.len(), points, "{query}");
    }
    for query in ["?step=0", "?seconds=-1", "?seconds=5m", "?second=5", "?step=1&step=2"] {
        ask(query).is_refusal(400, "invalid", "whole seconds");
    }
}

#[test]
fn every_answer_is_json_that_is_neither_sniffed_nor_stored() {
    let served = serve();
    let replies = [
        (served.client.get("/api/overview"), 200),
        (served.client.get("/healthz"), 200),
        (served.client.token("wrong").get("/api/overview"), 401),
        (served.client.header("Host", "other.example").get("/nothing"), 403),
        (served.client.get("/api/nothing"), 404),
        (served.client.get("/api/pools/orders/pause"), 405),
        (served.client.post("/healthz", ""), 405),
    ];
    for (reply, status) in replies {
        assert_eq!(reply.status, status);
        for header in ["application/json", "options: nosniff", "cache-control: no-store"] {
            assert!(reply.head.contains(header), "{reply:?}");
        }
        assert_eq!(reply.head.contains("allow: "), status == 405, "{reply:?}");
    }
}

#[test]
fn a_stuck_pool_can_be_seen_and_rescued() {
    let served = serve();
    let pool = served.registry.pool("orders").unwrap();
    let ((started, has_started), (_release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let stuck = move || {
        started.send(()).unwrap();
        let _ = released.recv();
    };
    pool.task("export").execute(stuck).unwrap();
    has_started.recv().unwrap();
    let behind = pool.submit(|| 7).unwrap();

    assert_eq!(served.client.get("/api/pools/orders/running").ok()[0]["kind"], "export");
    served.client.post("/api/pools/orders/changes", r#"{"set": {"core_threads": 2}}"#).ok();
    assert_eq!(behind.join().unwrap(), 7);
}

#[test]
fn each_diagnosis_has_a_verdict_and_the_worst_ranks_first() {
    let served = serve();
    let verdicts = || {
        let all = served.client.get("/api/diagnoses").ok();
        let brief =
            |it: &serde_json::Value| json!([it["name"], it["verdict"], it["concern"], it["rank"]]);
        json!(Vec::from_iter(all.as_array().unwrap().iter().map(brief)))
    };
    assert_eq!(verdicts(), json!([["db", "no-data", "idle", 1], ["orders", "no-data", "idle", 0]]));
    let orders = served.registry.pool("orders").unwrap();
    served.registry.tick();
    assert_eq!(verdicts(), json!([["db", "unused", "idle", 1], ["orders", "healthy", "none", 0]]));

    let (_release, held) = mpsc::channel::<()>();
    orders.execute(move || assert!(held.recv().is_err())).unwrap();
    orders.execute(|| ()).unwrap();
    crate::support::eventually(|| !served.registry.running("orders").unwrap().is_empty());
    (0..30).for_each(|_| served.registry.tick());
    assert_eq!(verdicts()[1], json!(["orders", "stalled", "critical", 0]));

    served.client.post("/api/pools/orders/pause", "").ok();
    (0..10).for_each(|_| served.registry.tick());
    assert_eq!(verdicts()[1], json!(["orders", "paused", "warning", 0]));
}
