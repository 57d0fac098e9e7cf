//! `set --guard`, with and without `--wait`.

use crate::support::{DEADLINE, Manual, Run, Service, eventually, millpond};

/// A second in which 100 tasks arrive, and all succeed or all fail.
fn second(service: &Manual, succeed: bool) {
    let pool = service.registry.pool("orders").unwrap();
    for _ in 0..100 {
        let task = pool.submit_fallible(move || if succeed { Ok(()) } else { Err("broken") });
        assert_eq!(task.unwrap().join().is_ok(), succeed);
    }
    assert!(pool.wait_idle(DEADLINE));
    service.registry.tick();
}

/// A guarded change that is waited for, between good seconds and whatever `then` does.
fn trial(flags: &[&str], then: impl FnOnce(&Manual)) -> (Manual, Run) {
    let service = Manual::start();
    (0..3).for_each(|_| second(&service, true));
    let args = ["set", "orders", "queue_capacity=50", "--guard", "2s", "--wait"];
    let command = millpond(&service.url, &args).args(flags).spawn().unwrap();
    eventually(|| service.registry.status("orders").unwrap().revision == 2);
    then(&service);
    let run = command.wait_with_output().unwrap().into();
    (service, run)
}

/// The registry leaves a verdict to the next second if a change is still being answered.
fn traffic(succeed: bool) -> impl FnOnce(&Manual) {
    move |service| {
        eventually(|| {
            second(service, succeed);
            service.registry.history("orders").unwrap()[1]
                .guard
                .as_ref()
                .unwrap()
                .evidence
                .is_some()
        });
    }
}

#[test]
fn a_guarded_change_returns_at_once_and_can_be_followed() {
    let service = Manual::start();
    service
        .run(&["set", "orders", "threads=8", "--guard", "30s"])
        .says(&["millpond history orders"]);
    (0..12).for_each(|_| service.registry.tick());
    for args in [&["status"][..], &["status", "orders"], &["history", "orders"]] {
        service.run(args).says(&["watching, 12s of 30s"]);
    }
}

#[test]
fn waiting_for_a_harmful_change_shows_the_evidence_and_fails() {
    let (service, run) = trial(&[], traffic(false));
    assert_eq!(run.code, Some(5), "{run:#?}");
    for part in ["200  →  50", "REVERTED", "failures rose from 0% to 100%", "BEFORE", "100/s"] {
        assert!(run.stdout.contains(part), "no {part:?} in:\n{}", run.stdout);
    }
    assert_eq!(service.registry.pool("orders").unwrap().settings().queue_capacity, 200);
}

#[test]
fn waiting_in_json_gives_the_receipt_with_the_verdict() {
    let receipt = trial(&["--json"], traffic(false)).1.json(5);
    assert_eq!(receipt["revision"], 2);
    assert_eq!(receipt["guard"]["verdict"], "reverted");
    assert_eq!(receipt["guard"]["evidence"]["after"]["counts"]["succeeded"], 0);
}

#[test]
fn waiting_for_a_harmless_change_succeeds() {
    trial(&[], traffic(true)).1.says(&["kept the change", "goodput 100/s 100/s"]);
}

#[test]
fn waiting_ends_when_another_change_comes_first() {
    let (_, run) = trial(&[], |service| {
        service.run(&["set", "orders", "queue_capacity=80"]).says(&["revision 3"]);
    });
    run.says(&["superseded", "revision 3 came first"]);
}

#[test]
fn an_idle_service_says_that_it_could_not_judge() {
    let service = Service::start();
    let run = service.run(&["set", "orders", "threads=8", "--guard", "1s", "--wait"]);
    run.says(&["inconclusive, so the change stays", "too little traffic"]);
}
