//! Guards that meet other changes.

use millpond_ops::{Change, Verdict};

use super::set;
use crate::support::{Load, Service, secs};

const CONFIG: &str = "[pools.orders]\nthreads = 10\n[history]\nfile = 'history.jsonl'\n";

/// It has had 31 s of ten tasks a second, which take all ten threads.
fn busy() -> (Service, Load) {
    let service = Service::new(CONFIG);
    let mut load = Load::on(&service, "orders");
    load.run(31, 10);
    (service, load)
}

fn guarded(service: &Service, change: Change, seconds: u64) -> u64 {
    service.apply(change.guard(secs(seconds))).unwrap().revision
}

fn verdict(service: &Service, revision: u64) -> Verdict {
    service.history("orders").unwrap()[revision as usize - 1].guard.as_ref().unwrap().verdict
}

fn values(service: &Service) -> [u64; 2] {
    ["max_threads", "max_waiters"].map(|key| service.setting("orders", key).0.as_u64().unwrap())
}

#[test]
fn a_guard_outlasts_other_changes_and_reverts_only_its_own_keys() {
    let (service, mut load) = busy();
    service.apply(set("keep_alive", "5s").expires_after(secs(12))).unwrap();
    let harmful = guarded(&service, set("threads", 2), 30);
    load.run(5, 10);
    service.apply(set("max_waiters", 3)).unwrap();
    service.write(&CONFIG.replace("threads", "queue_bytes = 5000\nthreads"));
    load.run(25, 10);
    assert_eq!((verdict(&service, harmful), values(&service)), (Verdict::Reverted, [10, 3]));
}

#[test]
fn a_pause_stops_a_guards_clock() {
    let (service, mut load) = busy();
    let harmful = guarded(&service, set("threads", 2), 30);
    load.run(10, 10);
    service.apply(Change::pause("orders")).unwrap();
    service.pass(40);
    assert_eq!(verdict(&service, harmful), Verdict::Watching);
    service.apply(Change::resume("orders")).unwrap();
    load.run(52, 10);
    assert_eq!((verdict(&service, harmful), values(&service)[0]), (Verdict::Reverted, 10));
}

#[test]
fn a_change_of_the_same_keys_supersedes_a_guard() {
    let (service, mut load) = busy();
    let first = guarded(&service, set("threads", 2), 10);
    service.apply(set("threads", 3)).unwrap();
    load.run(11, 10);
    assert_eq!((verdict(&service, first), values(&service)[0]), (Verdict::Superseded, 3));
}

#[test]
fn a_revert_that_cannot_leave_a_later_key_undoes_that_too() {
    let (service, mut load) = busy();
    service.apply(set("max_waiters", 3).set("growth", "threads-first")).unwrap();
    guarded(&service, set("threads", 2), 30);
    service.apply(set("max_threads", 3)).unwrap();
    load.run(30, 10);
    assert_eq!(values(&service), [10, 3]);
}

#[test]
fn of_two_guarded_changes_the_harmful_one_is_reverted() {
    for (harm_is_first, second_guard) in [(true, 30), (true, 15), (false, 30), (false, 15)] {
        let (service, mut load) = busy();
        let mut changes = [set("threads", 2), set("max_waiters", 3)];
        changes.rotate_left(usize::from(!harm_is_first));
        let [first, second] = changes;
        let first = guarded(&service, first, 30);
        load.run(8, 10);
        let second = guarded(&service, second, second_guard);
        load.run(100, 10);
        let reverted =
            [first, second].map(|revision| verdict(&service, revision) == Verdict::Reverted);
        assert_eq!((reverted, values(&service)), ([harm_is_first, !harm_is_first], [10, 3]));
    }
}

#[test]
fn a_restart_keeps_a_later_change_and_reverts_the_one_on_trial() {
    let mut service = Service::new(CONFIG);
    let on_trial = guarded(&service, set("threads", 2), 30);
    service.apply(set("max_waiters", 3)).unwrap();
    for _ in 0..2 {
        service.restart().unwrap();
        service.pool("orders").unwrap();
        service.tick();
        assert_eq!((verdict(&service, on_trial), values(&service)), (Verdict::Reverted, [10, 3]));
    }
}
