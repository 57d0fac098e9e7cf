//! Every feature at once, from several threads, in seeded rounds. `.ci/soak` runs it for long.

mod actor;
mod tickets;

use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use fastrand::Rng;
use millpond::{Builder, Growth, Limiter, Pool};

use self::actor::{Actor, PERMITS};
use self::tickets::Tickets;
use crate::support::{DEADLINE, assert_ledger, eventually, isolated, live_bytes};

const ACTORS: u64 = 3;
const ROUNDS: u64 = 24;
/// Helper threads come and go, and buffers keep the size of their largest burst.
const SLACK: usize = 256 << 10;

fn setting(name: &str) -> u64 {
    env::var(name).map_or(0, |value| value.parse().expect(name))
}

#[test]
fn nothing_hangs_is_lost_runs_twice_or_leaks() {
    let log = isolated(|| {
        // Unread failures are many, and meant.
        tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
        let length = Duration::from_secs(setting("MILLPOND_SOAK_SECONDS"));
        let (first, start) = (setting("MILLPOND_SOAK_SEED"), Instant::now());
        let (mut rounds, mut tasks, mut settled) = (0, 0, 0);
        while rounds < ROUNDS || start.elapsed() < length {
            let (seed, (done, ended)) = (first + rounds, mpsc::channel());
            thread::spawn(move || done.send(round(seed)));
            tasks +=
                ended.recv_timeout(DEADLINE * 2).unwrap_or_else(|why| panic!("seed {seed}: {why}"));
            rounds += 1;
            settled = if rounds == ROUNDS / 2 { live_bytes() } else { settled };
        }
        eventually(|| {
            Some(live_bytes()).filter(|&heap| heap >= settled + SLACK).map_or(Ok(()), Err)
        });
        eventually(|| helper_threads().next().map_or(Ok(()), Err));
        eprintln!("{rounds} rounds, {tasks} tasks, heap {settled} then {} bytes", live_bytes());
    });
    log.inspect(|log| eprint!("{log}"));
}

/// The names of the timer's and the chores' threads, where the system lists them.
fn helper_threads() -> impl Iterator<Item = String> {
    let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let names = threads.filter_map(|thread| fs::read_to_string(thread.path().join("comm")).ok());
    names.filter(|name| name.starts_with("millpond-"))
}

/// Also says whether it is a work-stealing pool.
fn shape(name: &str, random: &mut Rng) -> (Builder, bool) {
    let (builder, threads) = (Pool::builder(name), random.usize(1..5));
    let builder = match random.u8(..8) {
        0 => builder.serial(),
        1 => builder.cached(threads),
        #[cfg(feature = "rayon")]
        2 => return (builder.work_stealing(threads), true),
        3 | 4 => builder.core_threads(1).max_threads(2 * threads).growth(Growth::Adaptive),
        _ => builder.core_threads(random.usize(..=threads)).max_threads(threads),
    };
    let (luck, failures) =
        (std::sync::Mutex::new(random.fork()), if random.u8(..5) == 0 { 30 } else { 0 });
    let builder = builder.keep_alive(Duration::from_micros(random.u64(1..2000))).thread_spawner(
        move |thread, body| {
            let fails = luck.lock().unwrap().u8(..100) < failures;
            if fails { Err(io::ErrorKind::WouldBlock.into()) } else { thread.spawn(body) }
        },
    );
    (builder, false)
}

/// Gives the number of tasks that were submitted.
fn round(seed: u64) -> u64 {
    let mut random = Rng::with_seed(seed);
    let (spare, spare_steals) = shape("spare", &mut random);
    let spare = spare.queue_capacity(4).build().unwrap();
    let ((main, main_steals), adopter) = (shape("main", &mut random), spare.clone());
    let overflows = random.bool();
    let main = if overflows { main.overflow(move |task| adopter.adopt(task)) } else { main };
    // Overflow can put parents and their children in each other's pools. That deadlocks, and only
    // pools with threads of their own turn it into an error.
    let may_nest = !(overflows && (main_steals || spare_steals));
    let pools = [main.build().unwrap(), spare];
    let (tickets, limiter) = (Tickets::default(), Limiter::new("db", PERMITS));

    let unstarted = thread::scope(|scope| {
        let actors = Vec::from_iter((0..ACTORS).map(|_| {
            let actor = Actor::new(random.fork(), &pools, &limiter, &tickets, may_nest);
            scope.spawn(|| actor.act())
        }));
        Vec::from_iter(actors.into_iter().flat_map(|actor| actor.join().unwrap()))
    });
    for pool in &pools {
        pool.shutdown();
        assert!(pool.terminated().wait_timeout(DEADLINE), "{:?}", pool.snapshot());
    }
    unstarted.into_iter().filter(|_| random.bool()).for_each(|task| task.run());
    tickets.check();
    assert_eq!(limiter.snapshot().in_use, 0);

    let ledgers = pools.map(|pool| pool.snapshot());
    for ledger in &ledgers {
        assert_ledger(ledger);
        assert_eq!((ledger.running, ledger.queued, ledger.scheduled, ledger.threads), (0, 0, 0, 0));
    }
    ledgers.iter().map(|ledger| ledger.tasks.submitted).sum()
}
