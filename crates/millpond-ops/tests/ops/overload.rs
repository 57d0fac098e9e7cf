//! Under overload the figures, the alerts, the diagnosis, the guard and the sizing tell one story.

use std::iter;
use std::sync::mpsc;
use std::time::Duration;

use millpond::{Limiter, ManualClock};
use millpond_ops::{Alert, AlertState, Cause, Change, Diagnosis, Rule, Severity, Sizing, Verdict};

use crate::support::{Callers, DEADLINE, Load, Service, assert_says, eventually, secs};

const ORDERS: &str = "[pools.orders]\nthreads = 8\n";

fn diagnose(service: &Service) -> Diagnosis {
    service.diagnose("orders").unwrap()
}

fn critical_rules(service: &Service) -> Vec<Rule> {
    let critical = service.alerts().into_iter().filter(|it| it.severity == Severity::Critical);
    critical.map(|alert| alert.rule).collect()
}

/// Makes `change` under a guard of 30 s, while `traffic` runs for that long.
fn guarded(service: &Service, change: Change, traffic: impl FnOnce()) -> (Verdict, String) {
    let revision = service.apply(change.guard(secs(30))).unwrap().revision;
    traffic();
    let record = service.history("orders").unwrap().into_iter().find(|it| it.revision == revision);
    let guard = record.unwrap().guard.unwrap();
    (guard.verdict, guard.findings.join("; "))
}

fn advised(diagnosis: &Diagnosis) -> Change {
    diagnosis
        .change
        .iter()
        .fold(Change::to("orders"), |change, (key, value)| change.set(key, value))
}

/// A healthy 20 s, and then three times what the pool can do.
fn overloaded(config: &str, patience: u64, seconds: usize) -> (Service, Callers) {
    let service = Service::new(config);
    let mut callers = Callers::of(&service, "orders");
    callers.patience = patience;
    callers.run(20, 5);
    assert_eq!((diagnose(&service).cause, service.alerts()), (Cause::Healthy, vec![]));
    callers.run(seconds, 24);
    (service, callers)
}

#[test]
fn callers_who_cancel_raise_a_critical_alert_and_get_their_deadline() {
    let (service, mut callers) = overloaded(ORDERS, 5, 15);
    assert_eq!(critical_rules(&service), [Rule::WastedWork]);
    let found = diagnose(&service);
    assert_eq!(found.cause, Cause::TrafficSurge);
    assert!(found.recent.goodput_rate < 2.0 && found.recent.wasted_share() > 0.7, "{found:?}");
    assert_says(found.findings.join(" "), "of callers give up, after about 5");
    assert_eq!(found.command.as_deref(), Some("millpond set orders deadline=5s --guard 30s"));

    let minute = service.window("orders").unwrap().summary();
    let sized = Sizing::default().advise_with(&minute, &found).unwrap();
    assert_eq!(sized.threads, found.suggested_threads.map(|n| n as u64));
    assert_says(sized.config("orders"), "deadline = \"5s\"");

    let (verdict, why) = guarded(&service, advised(&found), || callers.run(30, 24));
    assert_eq!(verdict, Verdict::Kept, "{why}");
    let cured = diagnose(&service);
    assert_eq!((cured.recent.goodput_rate, critical_rules(&service)), (8.0, vec![]));
    assert_eq!(cured.change.keys().collect::<Vec<_>>(), ["threads"]);
}

#[test]
fn callers_who_never_say_that_they_left_raise_one_too_and_get_a_guess() {
    let (service, mut callers) = overloaded(ORDERS, u64::MAX, 15);
    assert_eq!(critical_rules(&service), [Rule::CallersWaiting]);
    let found = diagnose(&service);
    assert_says(&found.advice, "deadline=5s");
    assert_says(&found.advice, "a guess");
    let (verdict, why) = guarded(&service, advised(&found), || callers.run(30, 24));
    assert_eq!((verdict, critical_rules(&service)), (Verdict::Kept, vec![]), "{why}");
}

#[test]
fn tasks_that_nobody_waits_for_get_no_deadline_and_page_nobody() {
    let service = Service::new(ORDERS);
    let mut load = Load::on(&service, "orders");
    load.run(20, 5);
    load.run(20, 24);
    assert_eq!(diagnose(&service).change.keys().collect::<Vec<_>>(), ["threads"]);
    assert_eq!(critical_rules(&service), []);
}

#[test]
fn a_change_that_the_bounds_forbid_is_not_given_as_a_command() {
    let config = format!("{ORDERS}deadline = '1m'\nbounds = {{ deadline = ['20s', '1m'] }}");
    let found = diagnose(&overloaded(&config, 5, 15).0);
    assert_eq!((found.command, found.change.len()), (None, 0));
    assert_says(found.findings.join(" "), "would be refused");
}

#[test]
fn a_name_is_one_word_of_the_command() {
    let commands =
        [("a b; rm", "millpond resume 'a b; rm'"), ("--help", "millpond resume -- --help")];
    for (name, command) in commands {
        let service = Service::new(&format!("[pools.'{name}']"));
        service.apply(Change::pause(name)).unwrap();
        service.pool(name).unwrap().execute(|| ()).unwrap();
        service.pass(20);
        assert_eq!(service.diagnose(name).unwrap().command.as_deref(), Some(command));
    }
}

#[test]
fn a_shorter_queue_that_serves_as_many_is_kept() {
    let service = Service::new("[pools.orders]\nthreads = 10");
    let mut load = Load::on(&service, "orders");
    load.run(40, 14);
    let change = Change::to("orders").set("queue_capacity", 5);
    let (verdict, why) = guarded(&service, change, || load.run(30, 14));
    assert_eq!(verdict, Verdict::Kept, "{why}");
}

#[test]
fn jobs_that_wait_for_a_pool_are_its_backlog() {
    let service = Service::new("[pools.orders]\nthreads = 16");
    let (feeder, mut load) =
        (service.pool("orders").unwrap().feeder(), Load::on(&service, "orders"));
    let mut waiting = 5000;
    let mut work = |seconds: usize, threads: usize| {
        for _ in 0..seconds {
            waiting -= threads;
            feeder.report(waiting, secs(60));
            load.run(1, threads);
        }
    };
    work(31, 16);
    let (verdict, why) = guarded(&service, Change::to("orders").set("threads", 1), || {
        work(20, 1);
        let found = diagnose(&service);
        assert_eq!(found.cause, Cause::Undersized);
        assert_says(found.summary, "jobs wait for it");
        work(10, 1);
    });
    assert_eq!(verdict, Verdict::Reverted, "{why}");
}

#[test]
fn permits_and_tasks_that_have_not_ended_count_in_the_figures() {
    let service = Service::new(&format!("{ORDERS}[limiters.db]\nconcurrency = 24"));
    let (db, pool) = (service.limiter("db").unwrap(), service.pool("orders").unwrap());
    let _held = Vec::from_iter((0..23).map(|_| db.try_acquire().unwrap()));
    let (_release, gate) = mpsc::channel::<()>();
    pool.task("export").execute(move || _ = gate.recv()).unwrap();
    eventually(|| pool.running().len() == 1);
    service.pass(20);
    assert_eq!(service.status("db").unwrap().recent.mean_busy_threads, 23.0);
    let kinds = service.status("orders").unwrap().recent.kinds;
    assert_eq!((kinds[0].kind.as_str(), kinds[0].mean_busy_threads), ("export", 1.0));
}

#[test]
fn a_hot_key_is_named_and_gets_no_threads() {
    let service = Service::new(ORDERS);
    let mut callers = Callers::of(&service, "orders");
    callers.run_with(20, 4, |task, n| task.key(n));
    callers
        .run_with(15, 7, |task, n| task.key(if n < 4 { "cart-9".into() } else { n.to_string() }));
    let found = diagnose(&service);
    assert_eq!((found.cause, found.more_threads_would_help), (Cause::HotKey, false));
    assert_says(&found.summary, "Key \"cart-9\"");
    assert_eq!(found.change.keys().collect::<Vec<_>>(), ["deadline"]);
    let sized = Sizing::default().advise_with(&found.recent, &found).unwrap();
    assert_eq!(sized.threads, Some(8));
}

#[test]
fn a_tenant_is_noisy_only_if_it_is_the_one_that_changed() {
    let tenants = |task: millpond::Submitter, n: usize| task.tenant(n.min(3));
    for (threads, arrivals, cause) in [(8, 20, Cause::NoisyTenant), (4, 6, Cause::Undersized)] {
        let service = Service::new(ORDERS);
        let mut callers = Callers::of(&service, "orders");
        callers.run_with(20, 6, tenants);
        service.apply(Change::to("orders").set("threads", threads)).unwrap();
        callers.run_with(15, arrivals, |task, n| tenants(task, if n < 2 { n } else { 3 }));
        let found = diagnose(&service);
        assert_eq!(found.cause, cause, "{found}");
        assert_eq!(found.summary.contains("Tenant \"3\""), cause == Cause::NoisyTenant);
    }
}

#[test]
fn a_pool_whose_tasks_all_fail_is_failing_until_they_stop() {
    let service = Service::new(ORDERS);
    let mut callers = Callers::of(&service, "orders");
    callers.run(20, 5);
    callers.fail = true;
    callers.run(10, 5);
    let found = diagnose(&service);
    assert_eq!((found.cause, found.kinds), (Cause::Failing, vec!["request".to_owned()]));
    callers.fail = false;
    callers.run(5, 5);
    assert_eq!(diagnose(&service).cause, Cause::Healthy);
}

#[test]
fn every_stall_of_a_lone_thread_with_nothing_queued_is_announced() {
    let service = Service::new("[pools.orders]\nthreads = 1\ncritical = true");
    let (pool, (outbox, inbox)) = (service.pool("orders").unwrap(), mpsc::channel());
    let tell = move |alert: &Alert| Ok(outbox.send((alert.rule, alert.state))?);
    service.add_notifier("test", tell).unwrap();
    for _ in 0..2 {
        let (release, gate) = mpsc::channel::<()>();
        pool.execute(move || _ = gate.recv()).unwrap();
        eventually(|| pool.running().len() == 1);
        service.pass(20);
        assert_eq!(diagnose(&service).cause, Cause::Stalled);
        drop(release);
        // Enough quick tasks that the stalled one is not what is usual.
        (0..500).for_each(|_| pool.execute(|| ()).unwrap());
        assert!(pool.wait_idle(DEADLINE));
        service.pass(30);
    }
    assert!(service.flush_alerts(Duration::from_secs(60)));
    let course = [(Rule::Stall, AlertState::Firing), (Rule::Stall, AlertState::Resolved)];
    assert_eq!(Vec::from_iter(inbox.try_iter()), course.repeat(2));
}

#[test]
fn threads_that_all_hang_with_nothing_queued_are_a_stall() {
    for (threads, seconds) in [(4, 15), (1, 60)] {
        let service = Service::new(&format!("[pools.orders]\nthreads = {threads}"));
        let pool = service.pool("orders").unwrap();
        let _releases = Vec::from_iter((0..threads).map(|_| {
            let (release, gate) = mpsc::channel::<()>();
            pool.execute(move || _ = gate.recv()).unwrap();
            release
        }));
        eventually(|| pool.running().len() == threads);
        service.pass(seconds - 6);
        assert_eq!((diagnose(&service).cause, critical_rules(&service)), (Cause::Healthy, vec![]));
        service.pass(7);
        assert_eq!(diagnose(&service).cause, Cause::Stalled);
        assert_eq!(critical_rules(&service), [Rule::Stall]);
    }
}

#[test]
fn a_pool_that_queues_before_it_grows_is_told_so_and_the_mend_works() {
    let service = Service::new("[pools.orders]\ncore_threads = 2\nmax_threads = 64");
    let mut callers = Callers::of(&service, "orders");
    callers.run(1, 500);
    callers.run(10, 0);
    let found = diagnose(&service);
    assert_eq!(found.cause, Cause::Undersized);
    assert_says(&found.summary, "only 2 threads, although max_threads is 64");
    assert_says(found.advice, "growth=threads-first");
    service.apply(Change::to("orders").set("growth", "threads-first")).unwrap();
    eventually(|| service.pool("orders").unwrap().snapshot().busy_threads == 64);
}

#[test]
fn a_deadline_that_no_task_can_meet_is_named_and_gets_no_threads() {
    let (service, mut callers) = overloaded(ORDERS, u64::MAX, 0);
    service.apply(Change::to("orders").set("deadline", "700ms")).unwrap();
    callers.run(15, 24);
    let found = diagnose(&service);
    assert_eq!((found.cause, found.more_threads_would_help), (Cause::PastDeadline, false));
    assert_eq!(found.summary, "Tasks take 1s, and the deadline is 700ms.");
}

#[test]
fn a_tenant_that_starves_the_others_by_its_priority_is_said_to() {
    let (service, mut callers) = overloaded(ORDERS, u64::MAX, 0);
    callers.run_with(15, 20, |task, n| task.tenant(n.min(1)).priority(n.min(1) as i32));
    let found = diagnose(&service);
    assert_eq!(found.cause, Cause::NoisyTenant);
    assert_says(found.advice, "The other tenants get no thread");
}

/// Each second `arrivals` callers ask for a permit, to hold it for 400 ms, and leave after 2 s.
fn call_limiter(
    service: &Service,
    clock: &ManualClock,
    callers: &mut Vec<Caller>,
    seconds: usize,
    arrivals: usize,
) {
    let limiter = service.limiter("orders").unwrap();
    for step in 0..seconds * 20 {
        if step % (20 / arrivals) == 0 {
            callers.push(Caller { age: 0, held: 0, turn: limiter.acquire() });
        }
        // The registry's tick moves the clock too, by a whole second, so it has one of its own.
        clock.advance(Duration::from_millis(50));
        callers.retain_mut(|caller| {
            caller.age += 50;
            caller.held += if caller.turn.is_finished() { 50 } else { 0 };
            caller.age < 2000 && caller.held < 400
        });
        if step % 20 == 19 {
            service.tick();
        }
    }
}

struct Caller {
    age: u64,
    held: u64,
    turn: millpond::Handle<millpond::Permit>,
}

#[test]
fn callers_who_leave_while_they_hold_a_permit_get_a_deadline_that_the_guard_keeps() {
    let (service, clock, mut callers) =
        (Service::new("[pools.other]"), ManualClock::default(), Vec::new());
    let limiter = Limiter::builder("orders").concurrency(4).clock(&clock).build().unwrap();
    service.register_limiter(&limiter).unwrap();
    call_limiter(&service, &clock, &mut callers, 20, 5);
    call_limiter(&service, &clock, &mut callers, 20, 20);
    let found = diagnose(&service);
    assert_eq!(
        found.command.as_deref(),
        Some("millpond set orders deadline=2s --guard 30s"),
        "{found:?}"
    );
    let traffic = || call_limiter(&service, &clock, &mut callers, 30, 20);
    let (verdict, why) = guarded(&service, advised(&found), traffic);
    assert_eq!(verdict, Verdict::Kept, "{why}");
}

#[test]
fn a_moment_of_waste_pages_nobody_once_it_is_over() {
    let (service, mut callers) = overloaded(&format!("{ORDERS}queue_capacity = 4"), 60, 3);
    callers.patience = 1;
    callers.run(3, 24);
    callers.patience = 60;
    for _ in 0..6 {
        callers.run(1, 24);
        assert_eq!(critical_rules(&service), []);
    }
}

#[test]
fn a_deadline_that_no_task_meets_pages_and_is_advised_to_be_rolled_back() {
    let service = Service::new(ORDERS);
    let mut callers = Callers::of(&service, "orders");
    callers.run(20, 4);
    service.apply(Change::to("orders").set("deadline", "500ms")).unwrap();
    callers.run(12, 4);
    assert_eq!(critical_rules(&service), [Rule::WastedWork]);
    assert_eq!(diagnose(&service).command.as_deref(), Some("millpond rollback orders"));
}

#[test]
fn a_pause_that_keeps_work_waiting_raises_a_warning() {
    let service = Service::new(ORDERS);
    let rules = || Vec::from_iter(service.alerts().into_iter().map(|alert| alert.rule));
    service.apply(Change::pause("orders")).unwrap();
    service.pass(90);
    assert_eq!(rules(), []);

    let waiting = service.pool("orders").unwrap().submit(|| ()).unwrap();
    service.pass(61);
    assert_eq!(rules(), [Rule::Paused]);
    service.apply(Change::resume("orders")).unwrap();
    waiting.join().unwrap();
    service.pass(6);
    assert_eq!(rules(), []);
}

#[test]
fn a_deadline_on_a_pool_of_durable_jobs_is_a_warning() {
    let service = Service::new(ORDERS);
    let warnings = || {
        let change = Change::to("orders").set("deadline", "500ms").dry_run();
        service.apply(change).unwrap().warnings.join(" ")
    };
    assert!(!warnings().contains("durable jobs"));
    let _worker = service.pool("orders").unwrap().feeder();
    assert_says(warnings(), "durable jobs");
}

#[test]
fn a_new_cause_breaks_an_alerts_silence() {
    let service = Service::new(&format!("{ORDERS}deadline = '5s'"));
    let (outbox, inbox) = mpsc::channel();
    service.add_notifier("test", move |alert: &Alert| Ok(outbox.send(alert.clone())?)).unwrap();
    let mut callers = Callers::of(&service, "orders");
    callers.patience = u64::MAX;
    callers.run(20, 5);
    callers.run(30, 24);
    callers.run(40, 5);
    service.apply(Change::to("orders").set("threads", 2)).unwrap();
    callers.run(30, 5);

    let messages = iter::repeat_with(|| inbox.recv_timeout(DEADLINE).unwrap());
    let fired = messages.filter(|it| it.rule == Rule::Timeouts && it.state == AlertState::Firing);
    let causes = Vec::from_iter(fired.take(2).map(|alert| alert.diagnosis.unwrap().cause));
    assert_eq!(causes, [Cause::TrafficSurge, Cause::Undersized]);
}
