//! What each service is sent, and how its answers are understood.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::mock::Mock;
use super::*;
use crate::{Cause, Diagnosis, Window};

const CHATS: [(&str, usize); 4] =
    [("slack", 4000), ("dingtalk", 8000), ("lark", 8000), ("wecom", 2048)];

/// RFC 2104 by hand, on another SHA-256 than the product's.
fn hmac(key: &str, message: &str) -> String {
    let mut block = [0; 64];
    block[..key.len()].copy_from_slice(key.as_bytes());
    let hash = |pad: u8, data: &[u8]| {
        Sha256::new().chain_update(block.map(|byte| byte ^ pad)).chain_update(data).finalize()
    };
    BASE64_STANDARD.encode(hash(0x5c, &hash(0x36, message.as_bytes())))
}

fn diagnosed(name: &str, summary: &str, advice: &str) -> Alert {
    let diagnosis = Diagnosis {
        cause: Cause::SlowTasks,
        summary: summary.into(),
        advice: advice.into(),
        ..Diagnosis::of(&Window::default())
    };
    Alert { diagnosis: Some(diagnosis), ..alert(name, Severity::Critical) }
}

#[test]
fn a_message_says_what_where_why_and_what_to_do() {
    let mock = Mock::new();
    let notifiers = notifiers(&entry("slack", &mock.url, "labels.service = 'shop'"));
    let firing = diagnosed("orders", "Tasks run for 2 s.", "Fix `lookup`.");
    notifiers.send(vec![firing.clone(), Alert { state: AlertState::Resolved, ..firing }], &[]);
    let request = mock.next().accept();
    assert_eq!(request.json["mrkdwn"], false);
    assert_eq!(
        request.text(),
        "[CRITICAL] orders: queue high\n190 of 200 places are taken\n\
         Cause (slow-tasks): Tasks run for 2 s.\nAdvice: Fix `lookup`.\nFigures: queued=190\n\
         At 2023-11-14 22:14:50 UTC, firing for 1m 30s\n\n\
         [RESOLVED] orders: queue high\n190 of 200 places are taken\nFigures: queued=190\n\
         At 2023-11-14 22:14:50 UTC, after 1m 30s\n\n\
         Millpond: instance=web-1, service=shop"
    );
}

#[test]
fn a_webhook_gets_the_alert_whole_and_signed() {
    let mock = Mock::new();
    let notifiers = notifiers(&entry("webhook", &mock.url, SIGNED));
    notifiers.send(warning("a<@b>\n"), &[]);
    let request = mock.next().accept();
    let expected =
        json!({"labels": {"instance": "web-1"}, "alerts": warning("a<@b>\n"), "missed": 0});
    assert_eq!(request.json, expected);
    let signed = format!("{}.{}", request.headers["x-millpond-timestamp"], request.body);
    assert_eq!(request.headers["x-millpond-signature"], hmac(SECRET, &signed));
}

#[test]
fn dingtalk_is_signed_afresh_when_its_block_is_over() {
    let mock = Mock::new();
    let notifiers = notifiers(&entry("dingtalk", &mock.url, SIGNED));
    notifiers.send(warning("a"), &[]);
    let first = mock.next().answer("200 OK", r#"{"errcode": 130101}"#);
    assert!(health_when(&notifiers, |h| h.error.is_some()).error.unwrap().contains("too many"));
    pass(&notifiers, 599);
    let then: i64 = first.query("timestamp").parse().unwrap();
    eventually(|| (jiff::Timestamp::now().as_millisecond() > then).then_some(()));
    assert!(mock.is_idle());
    pass(&notifiers, 1);
    let second = mock.next().accept();
    assert_ne!(first.query("timestamp"), second.query("timestamp"));
    for request in [first, second] {
        assert_eq!((request.query("key"), request.query("timestamp").len()), ("hush", 13));
        let sign = hmac(SECRET, &format!("{}\n{SECRET}", request.query("timestamp")));
        assert_eq!(
            request.query("sign"),
            sign.replace('+', "%2B").replace('/', "%2F").replace('=', "%3D")
        );
        assert_eq!(request.json["msgtype"], "text");
    }
    assert_eq!(health_when(&notifiers, |h| h.sent == 1).error, None);
}

#[test]
fn lark_is_signed_in_the_body() {
    let mock = Mock::new();
    let notifiers = notifiers(&entry("lark", &mock.url, SIGNED));
    notifiers.send(warning("a"), &[]);
    let body = mock.next().accept().json;
    let seconds = body["timestamp"].as_str().unwrap();
    assert_eq!((seconds.len(), &body["msg_type"]), (10, &json!("text")));
    assert_eq!(body["sign"], hmac(&format!("{seconds}\n{SECRET}"), ""));
}

#[test]
fn an_alert_that_a_service_throttles_is_sent_again() {
    for (kind, head, body) in [
        ("lark", "200 OK", r#"{"code": 11232}"#),
        ("lark", "400 Bad", r#"{"code": 9499, "msg": "too many request"}"#),
        ("dingtalk", "200 OK", r#"{"errcode": 130101}"#),
        ("dingtalk", "200 OK", r#"{"errcode": 410100}"#),
        ("dingtalk", "200 OK", r#"{"errcode": 660026}"#),
        ("wecom", "200 OK", r#"{"errcode": 45009}"#),
        ("wecom", "200 OK", r#"{"errcode": 45033}"#),
    ] {
        let mock = Mock::new();
        let notifiers = notifiers(&entry(kind, &mock.url, ""));
        notifiers.send(warning("a"), &[]);
        mock.next().answer(head, body);
        let health = health_when(&notifiers, |h| h.error.is_some());
        assert_eq!(health.failed, 0, "{body}");
        pass(&notifiers, 600);
        mock.next().accept();
        assert_eq!(health_when(&notifiers, |h| h.sent == 1).error, None);
    }
}

#[test]
fn a_refusal_is_final_and_repeats_neither_the_url_nor_the_answer() {
    let elsewhere = Mock::new();
    let redirect = format!("307 Moved\r\nLocation: {}", elsewhere.url);
    for (kind, head, body, expected) in [
        (
            "dingtalk",
            "200 OK",
            r#"{"errcode": 310000, "errmsg": "hush"}"#,
            "310000; check `secret_env`",
        ),
        ("lark", "400 Bad", r#"{"code": 19021, "msg": "hush"}"#, "19021; check `secret_env`"),
        ("lark", "400 Bad", r#"{"code": 9499, "msg": "Bad Request, hush"}"#, "9499"),
        ("wecom", "200 OK", r#"{"errcode": 93000, "errmsg": "hush"}"#, "93000; check the URL"),
        ("slack", "404 No", "hush", "404; check the URL"),
        ("webhook", &redirect, "hush", "redirects are not followed"),
    ] {
        let mock = Mock::new();
        let notifiers = notifiers(&entry(kind, &mock.url, ""));
        notifiers.send(warning("a"), &[]);
        mock.next().answer(head, body);
        let error = health_when(&notifiers, |h| h.failed == 1).error.unwrap();
        assert!(error.contains(expected) && !error.contains("hush"), "{error}");
    }
    assert!(elsewhere.is_idle());
}

#[test]
fn a_page_that_is_not_the_service_is_no_success() {
    let mock = Mock::new();
    let notifiers = notifiers(&entry("wecom", &mock.url, ""));
    notifiers.send(warning("a"), &[]);
    mock.next().answer("200 OK", "<html>Sign in</html>");
    assert_eq!(health_when(&notifiers, |h| h.error.is_some()).sent, 0);
}

#[test]
fn names_and_reasons_mention_nobody_and_forge_no_line() {
    let text = "<!channel> <@U1> @all <at user_id=\"all\"></at> [a](b) &lt;\n[RESOLVED] \u{202e}x";
    for (kind, _) in CHATS {
        let mock = Mock::new();
        let notifiers = notifiers(&entry(kind, &mock.url, "labels.team = '<@U2>'"));
        notifiers.send(vec![Alert { summary: text.into(), ..diagnosed(text, text, text) }], &[]);
        let request = mock.next().accept();
        let shown = request.text();
        assert!(
            !shown.contains(['<', '@', '\u{202e}']) && !shown.contains("\n[RESOLVED]"),
            "{shown}"
        );
        if kind == "slack" {
            assert!(shown.contains("&lt;!channel&gt;") && shown.contains("&amp;lt;"), "{shown}");
        } else {
            assert!(shown.contains("＜!channel>") && !shown.contains("]("), "{shown}");
        }
    }
}

#[test]
fn long_text_is_cut_to_the_limit_and_keeps_the_advice() {
    for ((kind, limit), piece) in
        CHATS.into_iter().flat_map(|chat| ["池", "&", "\"", "a🦀"].map(|p| (chat, p)))
    {
        let (mock, long) = (Mock::new(), piece.repeat(9000));
        let notifiers = notifiers(&entry(kind, &mock.url, ""));
        notifiers
            .send(vec![Alert { summary: long.clone(), ..diagnosed(&long, &long, &long) }; 50], &[]);
        let request = mock.next().accept();
        assert!(request.text().len() <= limit && request.body.len() <= 20_000, "{kind} {piece}");
        assert!(request.text().contains("…\nAdvice: "), "{}", request.text());
        assert!(kind != "slack" || !request.text().replace("&amp;", "").contains('&'));
    }
}

#[test]
fn a_storm_is_merged_worst_first_at_the_services_pace_and_every_alert_is_counted() {
    let mock = Mock::new();
    let notifiers = notifiers(&entry("wecom", &mock.url, ""));
    let mut storm: Vec<_> = (0..1000).flat_map(|n| warning(&format!("pool-{n}"))).collect();
    storm.insert(3, alert("payments", Severity::Critical));
    notifiers.send(storm, &[]);
    let mut seen = 0;
    while seen < 128 {
        let request = mock.next().accept();
        let text = request.text();
        assert_eq!(text.starts_with("[CRITICAL] payments"), seen == 0);
        assert_eq!(text.contains("Alerts lost since the last message: 873."), seen == 0);
        seen += text.matches("queue high").count() as u64;
        assert!(text.len() <= 2048);
        assert!(seen == 128 || text.contains(&format!("still to come: {}.", 128 - seen)));
        assert_eq!(health_when(&notifiers, |h| h.sent == seen).dropped, 873);
        pass(&notifiers, 3);
        assert!(mock.is_idle());
        pass(&notifiers, 1);
    }
}
