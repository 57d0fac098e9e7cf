//! Queues, retries, reloads, and receivers that misbehave.

use std::sync::mpsc;

use super::mock::Mock;
use super::*;

#[test]
fn with_no_notifier_alerts_go_to_the_log() {
    let notifiers = Notifiers::new(true);
    notifiers.send(warning("a"), &[]);
    assert_eq!(health_when(&notifiers, |h| h.sent == 1).name, "log");
    configure(&notifiers, &entry("slack", &Mock::new().url, ""));
    assert!(notifiers.health().iter().map(|h| &h.name).eq(["slack"]));
}

#[test]
fn retry_after_is_obeyed_as_seconds_or_a_date_up_to_ten_minutes() {
    for (value, seconds) in [("30", 30), ("Fri, 01 Jan 2100 00:00:00 GMT", 600), ("soon", 1)] {
        let mock = Mock::new();
        let notifiers = notifiers(&entry("slack", &mock.url, ""));
        notifiers.send(warning("a"), &[]);
        mock.next().answer(&format!("429 Slow\r\nRetry-After: {value}"), "");
        health_when(&notifiers, |h| h.error.is_some());
        pass(&notifiers, seconds - 1);
        assert!(!notifiers.flush(Duration::from_millis(20)) && mock.is_idle(), "{value}");
        pass(&notifiers, 1);
        mock.next().accept();
        health_when(&notifiers, |h| h.sent == 1);
    }
}

#[test]
fn the_sixth_failure_is_the_last_and_the_next_message_owns_up() {
    let mock = Mock::new();
    let notifiers = notifiers(&entry("webhook", &mock.url, ""));
    notifiers.send(warning("a"), &[]);
    for (status, wait) in (500..).zip([1, 4, 15, 40, 60, 0]) {
        mock.next().answer(&format!("{status} Down"), "");
        let expected = format!("the server answered {status}");
        let health = health_when(&notifiers, |h| h.error.as_ref() == Some(&expected));
        assert_eq!(health.failed, u64::from(wait == 0));
        pass(&notifiers, wait);
    }
    notifiers.send(warning("b"), &[]);
    let body = mock.next().accept().json;
    assert_eq!((&body["alerts"][0]["name"], &body["missed"]), (&"b".into(), &1.into()));
}

#[test]
fn a_silent_receiver_times_out() {
    let mock = Mock::new();
    let notifiers = notifiers(&entry("webhook", &mock.url, "").replace("60s", "20ms"));
    notifiers.send(warning("a"), &[]);
    assert_eq!(
        health_when(&notifiers, |h| h.error.is_some()).error.unwrap(),
        "the request timed out"
    );
}

#[test]
fn a_stuck_or_panicking_notifier_holds_up_nobody() {
    let notifiers = Notifiers::new(true);
    let ((entered, is_stuck), (release, gate)) = (mpsc::channel(), mpsc::channel::<()>());
    let stuck = move |_: &Alert| {
        let _ = (entered.send(()), gate.recv());
        Ok(())
    };
    notifiers.add("stuck", stuck).unwrap();
    let fragile = |alert: &Alert| {
        if alert.name.as_deref() == Some("a") { panic!("on purpose") } else { Ok(()) }
    };
    notifiers.add("fragile", fragile).unwrap();
    assert_eq!(notifiers.add("stuck", fragile).unwrap_err().kind(), crate::ErrorKind::Conflict);

    notifiers.send(warning("a"), &[]);
    is_stuck.recv().unwrap();
    for round in 1..=3 {
        eventually(|| (notifiers.health()[1].queued == 0).then_some(()));
        notifiers.send(vec![alert("b", Severity::Info); 1000], &[]);
        eventually(|| (notifiers.health()[1].sent == round * 1000).then_some(()));
    }
    let health = notifiers.health();
    assert_eq!((health[0].queued, health[0].dropped, health[1].failed), (1025, 1976, 1));

    drop(notifiers);
    drop(release);
    assert_eq!(is_stuck.iter().count(), 1024, "what was queued is delivered, and the thread ends");
}

#[test]
fn only_alerts_of_the_least_severity_or_worse_are_sent() {
    let mock = Mock::new();
    let notifiers = notifiers(&entry("webhook", &mock.url, "severity = 'critical'"));
    notifiers.send(vec![alert("a", Severity::Warning), alert("b", Severity::Critical)], &[]);
    assert_eq!(
        mock.next().accept().json["alerts"],
        serde_json::json!([alert("b", Severity::Critical)])
    );
}

#[test]
fn a_reload_keeps_the_queue_of_a_notifier_that_only_moved() {
    let (kept, new) = (Mock::new(), Mock::new());
    let notifiers = notifiers(&entry("webhook", &kept.url, ""));
    notifiers.send(warning("a"), &[]);
    let held = kept.next();
    notifiers.send(warning("b"), &[]);

    configure(&notifiers, &(entry("webhook", &new.url, "") + &entry("webhook", &kept.url, "")));
    let queues: Vec<_> = notifiers.health().into_iter().map(|h| (h.name, h.queued)).collect();
    assert_eq!(queues, [("webhook".into(), 0), ("webhook-2".into(), 2)]);
    held.accept();
    assert_eq!(kept.next().accept().json["alerts"][0]["name"], "b");
    notifiers.send(warning("c"), &[]);
    assert_eq!(new.next().accept().json["alerts"][0]["name"], "c");
}

#[test]
fn on_the_real_clock_a_retry_comes_by_itself() {
    let (mock, notifiers) = (Mock::new(), Notifiers::new(false));
    configure(&notifiers, &entry("webhook", &mock.url, ""));
    notifiers.send(warning("a"), &[]);
    mock.next().answer("503 Down", "");
    mock.next().accept();
    assert!(notifiers.flush(PATIENCE));
    assert_eq!(notifiers.health()[0].sent, 1);
}
