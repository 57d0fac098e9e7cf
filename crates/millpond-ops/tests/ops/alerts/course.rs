//! Hold, hysteresis, silence and the end of an alert.

use std::sync::mpsc;

use millpond_ops::AlertState::{Event, Firing, Resolved};
use millpond_ops::{Alert, Change, Rule};

use super::{PATIENCE, Service};
use crate::support::assert_says;

#[test]
fn a_ratio_hovering_around_its_threshold_fires_once_and_resolves_once() {
    let service = Service::new("threads = 1");
    service.serve(30, 25, 2);
    assert_eq!(service.news(), []);
    for _ in 0..2 {
        service.serve(30, 25, 3);
        service.serve(30, 25, 2);
    }
    let [fired] = &service.messages()[..] else { panic!() };
    assert_eq!((fired.rule, fired.state), (Rule::Failures, Firing));
    service.serve(25, 25, 0);
    let [ended] = &service.messages()[..] else { panic!() };
    assert_eq!((ended.state, ended.since), (Resolved, fired.since));
    assert!(ended.figures["ratio"] < 0.05, "{ended:?}");
}

#[test]
fn a_lasting_alert_is_repeated_once_a_silence() {
    let service = Service::new("threads = 1\nalerts.failures = { hold = '5s', silence = '1m' }");
    service.serve(4, 5, 5);
    assert_eq!(service.news(), []);
    service.serve(121, 5, 5);
    let sent = service.messages();
    let age = |alert: &Alert| alert.time.duration_since(sent[0].since).unwrap().as_secs();
    assert_eq!(sent.iter().map(age).collect::<Vec<_>>(), [0, 60, 120]);
}

#[test]
fn flapping_is_silenced_but_not_lost() {
    let service = Service::new("threads = 1\nalerts.failures.hold = 0");
    for _ in 0..8 {
        service.serve(1, 5, 5);
        assert_eq!(service.firing(), [Rule::Failures]);
        service.wait(29);
    }
    assert_eq!(service.news(), [(Rule::Failures, Firing), (Rule::Failures, Resolved)]);
    service.wait(400);
    let [late] = &service.messages()[..] else { panic!() };
    assert_eq!((late.state, late.figures["failures"]), (Resolved, 5.0));
}

#[test]
fn a_slow_notifier_gets_the_figures_that_fired_the_alert() {
    let service = Service::new("threads = 1\nqueue_capacity = 20");
    let ((go, held), (outbox, inbox)) = (mpsc::channel::<()>(), mpsc::channel());
    let slow = move |alert: &Alert| {
        held.recv().unwrap_or_default();
        Ok(outbox.send(alert.clone())?)
    };
    service.registry.add_notifier("slow", slow).unwrap();
    // The second alert cannot even be begun until the queue is empty.
    service.registry.apply(Change::to("orders").set("keep_alive", "5s")).unwrap();
    let gates = service.occupy(1);
    service.offer(18);
    service.wait(10);
    service.release(gates);
    service.wait(10);
    drop(go);
    let [_, alert] = [(); 2].map(|()| inbox.recv_timeout(PATIENCE).unwrap());
    assert_says(&alert.summary, "The queue holds 18 of 20 (threshold 16), the oldest for 10s.");
    assert_eq!(alert.diagnosis.unwrap().recent.gauges.queued, 18);
}

#[test]
fn a_paused_pool_raises_no_other_alert_even_once_resumed() {
    let service = Service::new("threads = 1\nqueue_capacity = 5");
    service.registry.apply(Change::pause("orders")).unwrap();
    service.each_second(60, || assert!(service.offer(10) > 0));
    service.registry.apply(Change::resume("orders")).unwrap();
    service.settle();
    service.serve(30, 5, 0);
    assert_eq!(
        service.news(),
        [
            (Rule::Change, Event),
            (Rule::Paused, Firing),
            (Rule::Change, Event),
            (Rule::Paused, Resolved)
        ]
    );
}

#[test]
fn a_paused_critical_pool_still_reports_lost_tasks() {
    let service = Service::new("threads = 1\nqueue_capacity = 5\ncritical = true");
    service.pool.pause();
    service.each_second(40, || assert!(service.offer(10) > 0));
    assert_eq!(service.firing(), [Rule::Rejections]);
}

#[test]
fn shutdown_ends_alerts_and_its_refusals_raise_none() {
    let service = Service::new("threads = 1\ncritical = true");
    service.serve(15, 5, 5);
    service.pool.shutdown();
    service.each_second(30, || assert_eq!(service.offer(5), 5));
    assert_eq!(service.news(), [(Rule::Failures, Firing), (Rule::Failures, Resolved)]);
}

#[test]
fn a_firing_alert_shows_current_figures_and_says_when_it_is_recovering() {
    let service = Service::new("threads = 1\nqueue_capacity = 10\nalerts.stall = false");
    let gates = service.occupy(1);
    service.offer(8);
    service.wait(12);
    let queue_high = || {
        service.registry.alerts().into_iter().find(|alert| alert.rule == Rule::QueueHigh).unwrap()
    };
    let fired = queue_high();
    service.offer(2);
    service.wait(2);
    let later = queue_high();
    assert_eq!((fired.figures["queued"], later.figures["queued"]), (8.0, 10.0));
    assert!(later.time > fired.time && later.since == fired.since && !later.recovering);

    service.release(gates);
    service.wait(1);
    assert_eq!((queue_high().figures["queued"], queue_high().recovering), (0.0, true));
}

#[test]
fn a_ratio_that_has_fallen_below_its_threshold_is_recovering() {
    let service = Service::new("threads = 1");
    service.serve(20, 20, 10);
    service.serve(12, 20, 0);
    let alert = service.registry.alerts().remove(0);
    assert_eq!((alert.rule, alert.recovering), (Rule::Failures, true));
}
