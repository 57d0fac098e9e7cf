//! Call stacks of real threads.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs, thread};

use millpond::ManualClock;
use millpond_ops::{Cause, ErrorKind, Incident, IncidentState, Rule, StackGroup, Stacks};
use nix::sys::prctl::set_dumpable;
use nix::unistd::{Uid, setuid};

use super::*;
use crate::support::{Service, assert_refused, assert_says};

const CHILD: &str = "MILLPOND_TEST_CHILD";

fn is_in(group: &StackGroup, function: &str) -> bool {
    group.function.as_ref().is_some_and(|name| name.ends_with(function))
}

/// Looks at the pool through a registry of its own, whose clock nobody else sees.
fn stacks_once(pool: &Pool, holds: impl Fn(&[StackGroup]) -> bool) -> Stacks {
    let registry = Registry::builder().clock(&ManualClock::default()).build().unwrap();
    registry.register(pool).unwrap();
    let began = std::time::Instant::now();
    loop {
        let stacks = registry.stacks(pool.name()).unwrap();
        if holds(&stacks.groups) {
            return stacks;
        }
        assert!(began.elapsed() < DEADLINE, "{stacks:#?}");
        registry.tick();
    }
}

fn once_jammed(pool: &Pool) -> Stacks {
    stacks_once(
        pool,
        |groups| matches!(groups, [a, b] if is_in(a, "read_reply") && is_in(b, "use_connection")),
    )
}

/// The calling test again, in a process of its own.
fn this_test_again(argument: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command
        .args([thread::current().name().unwrap(), "--exact", "--nocapture"])
        .env(CHILD, argument);
    command
}

#[test]
fn the_holder_of_a_lock_comes_before_those_who_wait_for_it() {
    let pool = Pool::builder("orders").threads(8).build().unwrap();
    let jam = Jam::start(&pool);
    let stacks = once_jammed(&pool);
    let [holder, waiters] = &stacks.groups[..] else { unreachable!() };

    let peer = jam.server.local_addr().unwrap();
    assert_says(&holder.place, &format!(", reading a socket (peer {peer})"));
    assert_says(&waiters.place, ", waiting for a lock");
    assert_eq!((holder.waits_for_lock, waiters.waits_for_lock), (false, true));
    assert_eq!((holder.is_guess, waiters.is_guess), (false, false));
    assert_eq!((holder.threads.len(), waiters.threads.len()), (1, 7));
    let thread = &holder.threads[0];
    assert_eq!(
        (thread.task.id.as_deref(), thread.state.as_deref()),
        (Some("order-7"), Some("sleeping"))
    );
    assert_says(thread.name.as_ref().unwrap(), "orders");
    assert!(fs::exists(format!("/proc/self/task/{}", thread.id.unwrap())).unwrap());
    assert!(thread.core_wait_seconds.is_some());
    assert_says(holder.frames.last().unwrap(), "Jam::start");
    assert!(!serde_json::to_string(&stacks).unwrap().contains(str::from_utf8(SECRET).unwrap()));
    jam.end();
}

#[test]
fn the_first_alert_of_a_stall_names_the_blocking_function() {
    let service = Service::new(ORDERS);
    let (pool, inbox) = (service.pool("orders").unwrap(), inbox(&service));
    let jam = Jam::start(&pool);
    once_jammed(&pool);
    service.pass(16);

    let alert = inbox.recv_timeout(DEADLINE).unwrap();
    let diagnosis = alert.diagnosis.as_ref().unwrap();
    assert_eq!((alert.rule, diagnosis.cause), (Rule::Stall, Cause::Stalled));
    for summary in [&alert.summary, &diagnosis.summary] {
        let (holder, waiters) = summary.split_once("; 7 tasks are in ").expect(summary);
        assert_says(holder, "1 task is in ops::inside::read_reply");
        assert_says(waiters, "use_connection");
    }
    assert_says(&diagnosis.advice, "Look at the \"sync\" task first");
    jam.end();
}

#[test]
fn a_thread_that_computes_has_no_stack_and_says_why() {
    let pool = Pool::builder("render").threads(1).build().unwrap();
    let is_done = Arc::new(AtomicBool::new(false));
    let watched = Arc::clone(&is_done);
    pool.execute(move || while !watched.load(Ordering::Relaxed) {}).unwrap();
    let stacks = stacks_once(&pool, |groups| groups.iter().any(|group| group.place == "running"));
    is_done.store(true, Ordering::Relaxed);
    assert_eq!(stacks.groups[0].frames, []);
    assert_says(stacks.groups[0].note.as_ref().unwrap(), "only a blocked thread");
    assert!(stacks.groups[0].threads[0].id.is_some());
}

#[test]
fn asking_again_within_a_second_captures_nothing() {
    let service = Service::new(&format!("{ORDERS}[limiters.db]"));
    assert_eq!(service.stacks("orders").unwrap().groups, []);
    let jam = Jam::start(&service.pool("orders").unwrap());
    assert_eq!(service.stacks("orders").unwrap().groups, []);
    service.tick();
    assert_ne!(service.stacks("orders").unwrap().groups, []);
    assert_refused(service.stacks("db"), ErrorKind::Invalid, "has no threads");
    jam.end();
}

#[inline(never)]
fn call_partner(answer: &mpsc::Receiver<()>) {
    let _ = black_box(answer.recv());
}

#[test]
fn slow_tasks_come_with_samples_of_where_the_time_goes() {
    let service = Service::new("[pools.orders]\nthreads = 4\nqueue_capacity = 1000");
    let (pool, mut calls) = (service.pool("orders").unwrap(), VecDeque::new());
    // Two calls come each second. The partner answers both at first, and later only one.
    for answers in [[2; 20], [1; 20]].concat() {
        for (answer, answered) in [mpsc::channel(), mpsc::channel()] {
            calls.push_back((answer, pool.submit(move || call_partner(&answered)).unwrap()));
        }
        stacks_once(
            &pool,
            |groups| matches!(groups, [all] if is_in(all, "call_partner") && all.threads.len() == calls.len().min(4)),
        );
        service.tick();
        service.diagnose("orders").unwrap();
        for (answer, call) in calls.drain(..answers) {
            drop(answer);
            call.join().unwrap();
        }
    }
    let diagnosis = service.diagnose("orders").unwrap();
    assert_eq!(diagnosis.cause, Cause::SlowTasks, "{diagnosis}");
    let samples = "In 20 samples of its threads: 100% in ops::inside::stacks::call_partner";
    assert_says(diagnosis.findings.join(" "), samples);
}

#[test]
fn it_needs_no_privilege_and_says_so_if_the_process_is_not_dumpable() {
    if env::var_os(CHILD).is_none() {
        let child = this_test_again("").output().unwrap();
        assert_says(String::from_utf8_lossy(&child.stdout), "1 passed");
        return;
    }
    const NOBODY: u32 = 65534;
    if Uid::effective().is_root() {
        setuid(Uid::from_raw(NOBODY)).unwrap();
    }
    let pool = Pool::builder("orders").threads(8).build().unwrap();
    let jam = Jam::start(&pool);
    set_dumpable(false).unwrap();
    let hidden = stacks_once(&pool, |groups| groups.len() == 1 && groups[0].place != "running");
    assert_says(hidden.groups[0].note.as_ref().unwrap(), "not dumpable");
    assert!(hidden.groups[0].threads.iter().all(|it| it.state.is_some() && it.id.is_some()));
    set_dumpable(true).unwrap();
    once_jammed(&pool);
    jam.end();
}

#[test]
fn after_a_deploy_and_a_kill_the_incident_file_alone_tells_what_happened() {
    if let Some(folder) = env::var_os(CHILD) {
        fs::remove_file(env::current_exe().unwrap()).unwrap();
        let clock = ManualClock::default();
        let registry = Registry::builder().incident_dir(folder).clock(&clock).build().unwrap();
        let pool = Pool::builder("orders").threads(8).clock(&clock).build().unwrap();
        registry.register(&pool).unwrap();
        let _jam = Jam::start(&pool);
        once_jammed(&pool);
        (0..16).for_each(|_| registry.tick());
        println!("\nstalled");
        return drop(io::stdin().read_line(&mut String::new()));
    }
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let program = folder.path().join("service");
    fs::hard_link(env::current_exe().unwrap(), &program).unwrap();
    let mut command = Command::new(program);
    command.args(this_test_again("").get_args()).env(CHILD, folder.path());
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap() == "stalled"));
    child.kill().unwrap();
    child.wait().unwrap();

    let files: Vec<_> = fs::read_dir(&folder).unwrap().map(|file| file.unwrap().path()).collect();
    let [file] = &files[..] else { panic!("{files:?}") };
    let incident = Incident::read(file).unwrap();
    assert_eq!(
        (incident.summary.state, incident.summary.process_id),
        (IncidentState::NoEnd, child.id())
    );
    assert_says(&incident.summary.headline, "read_reply");
    assert!(is_in(&incident.subjects[0].first.stacks.as_ref().unwrap().groups[0], "read_reply"));
}

#[test]
fn an_early_alert_on_a_mixed_stall_accounts_for_every_task() {
    let service = Service::new("[pools.orders]\nthreads = 12\nalerts.stall.hold = '3s'");
    let (pool, inbox) = (service.pool("orders").unwrap(), inbox(&service));
    let jam = Jam::start(&pool);
    let waits: [fn(mpsc::Receiver<()>); 4] = [
        |gate| call_partner(&gate),
        |gate| _ = gate.recv(),
        |gate| _ = gate.recv_timeout(10 * DEADLINE),
        |gate| _ = gate.iter().count(),
    ];
    let gates = waits.map(|wait| {
        let (gate, closed) = mpsc::channel();
        pool.execute(move || wait(closed)).unwrap();
        gate
    });
    stacks_once(&pool, |groups| groups.len() == 6 && groups.iter().all(|it| it.function.is_some()));
    service.pass(3);
    let alert = inbox.recv_timeout(DEADLINE).unwrap();
    for part in ["read_reply", "7 tasks are in ops::inside::use_connection", "2 more are elsewhere"]
    {
        assert_says(&alert.summary, part);
    }
    service.pass(10);
    assert_says(service.diagnose("orders").unwrap().advice, "one of the others probably holds");
    drop(gates);
    jam.end();
}

#[test]
fn a_blocking_client_that_is_built_on_tokio_shows_its_peer() {
    let service = Service::new(ORDERS);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let query = service.pool("orders").unwrap().submit(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        runtime.block_on(async { tokio::net::TcpStream::connect(address).await?.readable().await })
    });
    let server = listener.accept().unwrap();
    eventually(|| {
        service.tick();
        let groups = &service.stacks("orders").unwrap().groups;
        groups.iter().any(|group| group.place.contains(&format!("(peer {address})")))
    });
    drop(server);
    query.unwrap().join().unwrap().unwrap();
}
