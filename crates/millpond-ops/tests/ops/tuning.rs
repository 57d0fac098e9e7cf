//! Adaptive pools and limiters, as an operator sees and changes them.

use std::collections::VecDeque;
use std::iter;
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::time::Duration;

use millpond::{Handle, Limiter, ManualClock, Permit, current};
use millpond_ops::{Cause, Change, Config, Diagnosis, Format, Incident, Rule};

use crate::support::{Service, assert_says, eventually, secs};

/// Callers of an adaptive limiter, in waves. Each second of the registry is a second of calls.
struct Rig {
    service: Service,
    limiter: Limiter,
    clock: ManualClock,
    line: VecDeque<Handle<Permit>>,
    /// How far the calls are ahead of the registry.
    ahead: Duration,
}

impl Rig {
    fn new(concurrency: usize) -> Self {
        let (service, clock) = (Service::new("[pools.other]"), ManualClock::new());
        let builder =
            Limiter::builder("db").concurrency(concurrency).adaptive(true).deadline(secs(5));
        let limiter = builder.clock(&clock).build().unwrap();
        service.register_limiter(&limiter).unwrap();
        let mut rig =
            Self { service, limiter, clock, line: VecDeque::new(), ahead: Duration::ZERO };
        rig.run(20, 5, 1000, 50);
        rig
    }

    /// That many `callers` use a backend which serves `slots` of them at once, in `millis` each.
    fn run(&mut self, seconds: usize, callers: usize, slots: usize, millis: u64) -> Diagnosis {
        for _ in 0..seconds {
            while self.ahead < secs(1) {
                self.line.resize_with(callers, || self.limiter.acquire());
                let served =
                    iter::from_fn(|| self.line.pop_front_if(|it| it.wait_timeout(Duration::ZERO)));
                let permits = Vec::from_iter(served.filter_map(|it| it.join().ok()));
                let crowding = (permits.len() as f64 / slots as f64).max(1.0);
                let time = Duration::from_millis(millis).mul_f64(crowding);
                self.clock.advance(time);
                self.ahead += time;
            }
            self.ahead -= secs(1);
            self.service.tick();
        }
        self.service.diagnose("db").unwrap()
    }

    fn limit(&self) -> usize {
        self.service.status("db").unwrap().tuning.unwrap().limit
    }
}

#[test]
fn a_saturated_resource_is_told_from_slow_calls_with_no_gauge() {
    let saturated = Rig::new(30).run(25, 200, 8, 50);
    assert_eq!(
        (saturated.cause, saturated.more_threads_would_help),
        (Cause::DownstreamWait, false)
    );
    assert_says(&saturated.summary, "Its resource is saturated: ");
    assert_says(&saturated.summary, " permits gave ");
    assert_eq!(saturated.command, None);

    let slow = Rig::new(30).run(25, 200, 1000, 400);
    assert_eq!((slow.cause, slow.more_threads_would_help), (Cause::SlowTasks, true));
    assert_says(slow.findings.join(" "), "can take more at once: 30 permits gave");
    let command = slow.command.unwrap();
    assert!(command.starts_with("millpond set db concurrency=") && !command.contains("guard"));
}

#[test]
fn the_limit_and_its_moves_are_in_the_status_the_samples_and_the_metrics() {
    let mut rig = Rig::new(200);
    let gauges = rig.run(15, 300, 60, 50).recent.gauges;
    assert!(matches!(gauges.adaptive_limit, Some(50..=75)), "{gauges:?}");
    assert_eq!((gauges.limit(), gauges.max_threads), (gauges.adaptive_limit, Some(200)));

    let tuning = rig.service.status("db").unwrap().tuning.unwrap();
    assert_says(&tuning.moves[0], "limit 20 → ");
    let metrics = rig.service.prometheus();
    assert_says(
        &metrics,
        &format!("millpond_limiter_adaptive_limit{{limiter=\"db\"}} {}", tuning.limit),
    );
    assert_says(&metrics, "millpond_limiter_adaptive_moves_total{limiter=\"db\"} ");
    assert_eq!(rig.service.history("db").unwrap().len(), 1, "a move is no revision");
}

#[test]
fn a_guard_holds_the_limit_still_until_it_has_judged() {
    let mut rig = Rig::new(200);
    let receipt =
        rig.service.apply(Change::to("db").set("max_waiters", 999).guard(secs(10))).unwrap();
    assert_says(receipt.warnings.join(" "), "holds still");
    let diagnosis = rig.run(9, 300, 60, 50);
    assert_eq!(rig.limit(), 20);
    assert_says(diagnosis.findings.join(" "), "being held at 20");
    rig.run(10, 300, 60, 50);
    assert!(rig.limit() > 45);
}

#[test]
fn it_is_set_in_the_config_and_live() {
    let service = Service::new(
        "[pools.orders]\ngrowth = 'adaptive'\ncore_threads = 3\nmax_threads = 200\n\
         [pools.mail]\nserial = true\n[limiters.db]\nadaptive = true\nconcurrency = 8",
    );
    let limit = |name: &str| service.status(name).unwrap().gauges.adaptive_limit;
    assert_eq!(["orders", "mail", "db"].map(limit), [Some(3), None, Some(8)]);
    assert!(!service.prometheus().contains("adaptive_limit{pool=\"mail\"}"));

    service.apply(Change::to("db").set("adaptive", false)).unwrap();
    assert_eq!(limit("db"), None);
    let pinned = service.apply(Change::to("orders").set("threads", 16)).unwrap();
    assert_eq!(limit("orders"), Some(16));
    assert_says(pinned.warnings.join(" "), "pin it at 16");
    let refusal = service.apply(Change::to("mail").set("growth", "adaptive")).unwrap_err();
    assert_says(refusal, "a serial pool has one thread");
}

#[test]
fn the_key_of_a_pool_and_that_of_a_limiter_point_to_each_other() {
    let refusal = |text: &str| Config::parse(text, Format::Toml, "test").unwrap_err();
    assert_says(refusal("[pools.a]\nadaptive = true"), "growth = \"adaptive\"");
    assert_says(refusal("[limiters.a]\ngrowth = 'adaptive'"), "adaptive = true");
}

#[test]
fn threads_that_sleep_above_the_limit_do_not_hide_a_stall() {
    let service = Service::new("[pools.orders]\ngrowth = 'adaptive'\nthreads = 8");
    let pool = service.pool("orders").unwrap();
    pool.prestart().unwrap();
    service.apply(Change::to("orders").set("core_threads", 2)).unwrap();
    while pool.snapshot().tuning.unwrap().limit > 2 {
        (0..3).for_each(|_| pool.submit(current::report_overload).unwrap().join().unwrap());
        service.tick();
    }

    let stuck = Arc::new(Barrier::new(3));
    for stuck in [Arc::clone(&stuck), Arc::clone(&stuck)] {
        pool.execute(move || _ = stuck.wait()).unwrap();
    }
    eventually(|| pool.snapshot().busy_threads == 2);
    service.pass(70);
    assert_eq!(pool.snapshot().threads, 8);
    assert_eq!(service.diagnose("orders").unwrap().cause, Cause::Stalled);
    assert!(service.alerts().iter().any(|alert| alert.rule == Rule::Stall));
    stuck.wait();
}

#[test]
fn an_incident_file_has_the_moves_of_the_limit_once_each() {
    let service = Service::new(
        "[pools.orders]\ngrowth = 'adaptive'\nthreads = 8\n[incidents]\ndir = 'record'",
    );
    let pool = service.pool("orders").unwrap();
    service.apply(Change::to("orders").set("core_threads", 1)).unwrap();
    while pool.snapshot().tuning.unwrap().limit > 1 {
        (0..3).for_each(|_| pool.submit(current::report_overload).unwrap().join().unwrap());
        service.tick();
    }
    let stuck = Arc::new(Barrier::new(2));
    let inside = Arc::clone(&stuck);
    pool.execute(move || _ = inside.wait()).unwrap();
    eventually(|| pool.snapshot().busy_threads == 1);
    service.pass(70);
    let moves = service.status("orders").unwrap().tuning.unwrap().moves;
    stuck.wait();
    assert!(pool.wait_idle(secs(60)));
    service.pass(10);

    let id = service.incidents().unwrap().incidents[0].id.clone();
    let incident = Incident::read(service.path(&format!("record/incident-{id}.json"))).unwrap();
    let recorded = incident.subjects[0].limit_moves.iter().map(ToString::to_string);
    assert!(!moves.is_empty());
    assert_eq!(Vec::from_iter(recorded), Vec::from_iter(moves.iter().map(ToString::to_string)));
}

#[test]
fn permits_that_report_overloads_are_no_goodput_and_raise_an_alert() {
    let service = Service::new("[limiters.db]\nconcurrency = 8");
    let limiter = service.limiter("db").unwrap();
    for _ in 0..30 {
        (0..10).for_each(|_| limiter.try_acquire().unwrap().report_overload());
        service.tick();
    }
    let diagnosis = service.diagnose("db").unwrap();
    assert_eq!((diagnosis.cause, diagnosis.recent.goodput_rate), (Cause::Failing, 0.0));
    assert_says(diagnosis.summary, "too many");
    assert!(service.alerts().iter().any(|alert| alert.rule == Rule::Failures));
    assert_says(service.prometheus(), "millpond_limiter_overloads_total{limiter=\"db\"} 300");
}

#[test]
fn a_backlog_behind_a_few_keys_asks_for_no_threads() {
    let service = Service::new("[pools.orders]\nthreads = 4");
    let pool = service.pool("orders").unwrap();
    let keys = [(); 4].map(|()| mpsc::channel::<()>());
    let keys = keys.map(|(release, released)| (release, Arc::new(Mutex::new(released))));
    // Each key finishes a task a second. After 30 s, twice as many arrive.
    for second in 1..=50 {
        for (key, (_, released)) in keys.iter().enumerate() {
            for _ in 0..if second > 30 { 2 } else { 1 } {
                let released = Arc::clone(released);
                let task = move || _ = released.lock().unwrap().recv();
                pool.task("query").key(key).execute(task).unwrap();
            }
        }
        eventually(|| pool.snapshot().running == 4);
        service.tick();
        keys.iter().for_each(|(release, _)| release.send(()).unwrap());
        eventually(|| pool.snapshot().tasks.succeeded == 4 * second);
    }
    let diagnosis = service.diagnose("orders").unwrap();
    assert_ne!(diagnosis.cause, Cause::Healthy);
    assert!(!diagnosis.more_threads_would_help, "{diagnosis:?}");
}

#[test]
fn refusals_that_come_from_abandoned_calls_are_advised_a_deadline() {
    const STEP: u64 = 10;
    let (service, clock) = (Service::new("[pools.other]"), ManualClock::new());
    let builder = Limiter::builder("db").concurrency(100).adaptive(true).clock(&clock);
    let limiter = builder.build().unwrap();
    service.register_limiter(&limiter).unwrap();

    // Times are milliseconds. Callers leave after 2 s. The backend takes six calls of 300 ms at once,
    // and finishes each whether or not its caller has left.
    let mut line: VecDeque<(u64, Handle<Permit>)> = VecDeque::new();
    let mut holders: Vec<(u64, Permit)> = Vec::new();
    let mut calls: Vec<u64> = Vec::new();
    for now in (0..60_000).step_by(STEP as usize) {
        if now % if now < 20_000 { 100 } else { 30 } == 0 {
            line.push_back((now + 2000, limiter.acquire()));
        }
        calls.retain(|end| *end > now);
        holders.retain(|(end, _)| *end > now);
        line.retain(|(leaves, _)| *leaves > now);
        if let Some((leaves, turn)) = line.pop_front_if(|(_, turn)| turn.is_finished()) {
            let permit = turn.join().unwrap();
            if calls.len() < 6 {
                calls.push(now + 300);
                holders.push((leaves.min(now + 300), permit));
            } else {
                permit.report_overload();
            }
        }
        clock.advance(Duration::from_millis(STEP));
        if now % 1000 == 0 {
            service.tick();
        }
    }
    let diagnosis = service.diagnose("db").unwrap();
    assert!(diagnosis.change.contains_key("deadline"), "{diagnosis:?}");
    assert!(!diagnosis.command.unwrap().contains("guard"));
}
