//! Pools that find their own size. Their tasks run in waves, between which the clock moves.

use std::mem;
use std::sync::{Arc, Mutex};

use millpond::{ErrorKind, Growth, Submitter, Tuning, current};

use super::*;

struct Rig {
    pool: Pool,
    clock: ManualClock,
    /// Tasks that start now wait at this gate.
    wave: Arc<Mutex<Gate>>,
    slots: usize,
    /// The threads that the test keeps busy by itself.
    others: usize,
    /// What each task does once its time has passed.
    ending: fn() -> Result<(), &'static str>,
}

impl Rig {
    fn new(builder: Builder, slots: usize) -> Self {
        let (pool, clock) = clocked(builder.growth(Growth::Adaptive));
        Self { pool, clock, wave: Arc::default(), slots, others: 0, ending: || Ok(()) }
    }

    /// Its limit is 2, with six more threads asleep above that.
    fn with_sleepers(builder: Builder) -> Self {
        let mut rig = Self::new(builder.threads(8), 8);
        rig.pool.prestart().unwrap();
        rig.pool.reconfigure(|settings| settings.core_threads = 2).unwrap();
        rig.ending = || {
            current::report_overload();
            Ok(())
        };
        rig.pass(2);
        rig.finish();
        assert_eq!((rig.tuning().limit, rig.pool.snapshot().threads), (2, 8));
        rig
    }

    fn tuning(&self) -> Tuning {
        self.pool.snapshot().tuning.unwrap()
    }

    fn submit(&self, submitter: &Submitter) {
        let (wave, ending) = (Arc::clone(&self.wave), self.ending);
        let task = move || {
            let gate = wave.lock().unwrap().clone();
            gate.pass();
            ending()
        };
        drop(submitter.submit_fallible(task).unwrap().settled());
    }

    /// Lets the running tasks take their time, and gives how many they were and how long it was.
    fn end_wave(&self) -> (usize, Duration) {
        let before = reaches(&self.pool, |it| {
            let is_still = it.queued == it.waiting_for_key + it.held_back
                || it.busy_threads >= it.tuning.as_ref().unwrap().limit;
            let arrivals = self.wave.lock().unwrap().arrivals();
            is_still && it.busy_threads == it.running && it.running == arrivals + self.others
        });
        let running = before.running - self.others;
        let gate = mem::take(&mut *self.wave.lock().unwrap());
        let time = call_time(self.slots, running);
        self.clock.advance(time);
        gate.open();
        reaches(&self.pool, |it| outcomes(&it.tasks) == outcomes(&before.tasks) + running as u64);
        (running, time)
    }

    /// Keeps a backlog for that many seconds, and gives the mean number of tasks in a wave.
    fn pass_as(&self, submitter: &Submitter, seconds: u64) -> f64 {
        let (mut passed, mut waves) = (Duration::ZERO, Vec::new());
        while passed.as_secs() < seconds {
            while self.pool.snapshot().queued < 3 * self.tuning().limit {
                self.submit(submitter);
            }
            let (running, time) = self.end_wave();
            waves.push(running);
            passed += time;
        }
        waves.iter().sum::<usize>() as f64 / waves.len() as f64
    }

    fn pass(&self, seconds: u64) -> f64 {
        self.pass_as(&self.pool.task("query"), seconds)
    }

    /// Ends every task, with no time passing.
    fn finish(&self) {
        self.wave.lock().unwrap().open();
        reaches(&self.pool, |it| it.queued == 0 && it.busy_threads == self.others);
        *self.wave.lock().unwrap() = Gate::default();
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.wave.lock().unwrap().open();
    }
}

#[test]
fn it_finds_the_backends_size_and_says_why() {
    let mut rig = Rig::new(sized(2, 64, 1000), 12);
    let settings = rig.pool.settings();
    rig.pass(4);
    assert!((10.0..15.0).contains(&rig.pass(2)), "{:?}", rig.tuning());
    let Tuning { moves, experiment, .. } = rig.tuning();
    assert_eq!(moves[0].from, 2);
    assert_mentions(&moves[0].evidence, &["threads gave", "% more than"]);
    assert!(!experiment.unwrap().helped);

    let threads = rig.pool.snapshot().threads;
    rig.slots = 3;
    rig.pass(8);
    assert!((2.5..4.5).contains(&rig.pass(2)), "{:?}", rig.tuning());
    assert_eq!((rig.pool.snapshot().threads, rig.pool.settings()), (threads, settings));
}

#[test]
fn at_max_threads_it_knows_that_more_would_help() {
    let rig = Rig::new(sized(2, 6, 1000), 100);
    rig.pass(4);
    let experiment = rig.tuning().experiment.unwrap();
    assert_eq!((experiment.higher, experiment.helped), (6, true));
    assert_eq!(rig.pool.snapshot().largest_threads, 6);
}

#[test]
fn an_overload_is_named_as_the_reason_for_a_move() {
    let tuning = Rig::with_sleepers(sized(2, 8, 1000)).tuning();
    assert_mentions(&tuning.moves[0].evidence, &["too many", "8 threads"]);
    assert!(tuning.overloaded_at.is_some());
}

#[test]
fn reported_overloads_are_counted() {
    let tasks = Rig::with_sleepers(sized(2, 8, 1000)).pool.snapshot().tasks;
    assert_eq!(tasks.overloaded, tasks.succeeded);
}

#[test]
fn other_failures_move_nothing() {
    let mut rig = Rig::new(sized(4, 16, 1000), 8);
    rig.ending = || Err("no such order");
    assert_eq!(rig.pass(3), 4.0);
    assert_eq!(rig.tuning().move_count, 0);
}

#[test]
fn tasks_behind_one_key_or_one_tenants_limit_get_no_more_threads() {
    let rig = Rig::new(sized(4, 16, 1000).tenant_threads(2), 16);
    assert_eq!(rig.pass_as(&rig.pool.task("query").key("hot"), 2), 1.0);
    rig.finish();
    assert_eq!(rig.pass_as(&rig.pool.task("query").tenant("noisy"), 2), 2.0);
    assert_eq!(rig.tuning().limit, 4);
}

#[test]
fn threads_above_the_limit_are_no_room_and_priorities_hold() {
    let rig = Rig::with_sleepers(sized(2, 8, 30));
    rig.pool.reconfigure(|settings| settings.queue_capacity = 2).unwrap();
    let (first, second) = (occupy(&rig.pool, 1), occupy(&rig.pool, 1));
    let trail = Trail::default();
    let low = rig.pool.task("low").submit(trail.task("low")).unwrap();
    rig.pool.task("high").priority(1).execute(trail.task("high")).unwrap();
    let refused = rig.pool.execute(|| ()).unwrap_err();
    assert_mentions(refused, &["2 threads busy at its adaptive limit"]);
    assert!(!low.wait_timeout(GLANCE));

    first.open();
    value(low);
    assert_eq!(trail.items(), ["high", "low"]);
    second.open();
}

#[test]
fn it_holds_still_during_a_pause_and_a_guard() {
    let rig = Rig::new(sized(2, 64, 1000), 12);
    rig.pool.pause();
    assert!(rig.tuning().is_held);
    rig.pool.resume();
    assert!(!rig.tuning().is_held);

    rig.pool.set_guarded(true);
    assert_eq!(rig.pass(3), 2.0);
    rig.pool.set_guarded(false);
    rig.pass(3);
    assert!(rig.tuning().limit > 8);
}

#[test]
fn it_is_turned_on_at_the_present_size_and_off_at_once() {
    let pool = sized(2, 16, 10).growth(Growth::ThreadsFirst).build().unwrap();
    occupy(&pool, 5).open();
    pool.reconfigure(|settings| settings.growth = Growth::Adaptive).unwrap();
    assert_eq!(pool.snapshot().tuning.unwrap().limit, 5);

    let rig = Rig::with_sleepers(sized(2, 8, 100));
    let all = Gate::default();
    (0..8).for_each(|_| rig.pool.execute(all.task()).unwrap());
    all.await_arrivals(2);
    rig.pool.reconfigure(|settings| settings.growth = Growth::QueueFirst).unwrap();
    all.await_arrivals(8);
    all.open();
    assert_eq!(rig.pool.snapshot().tuning, None);
}

#[test]
fn a_bound_that_is_lowered_and_restored_gives_the_limit_back() {
    let rig = Rig::new(sized(2, 64, 1000), 12);
    rig.pass(4);
    rig.finish();
    let limits = [4, 64].map(|most| {
        rig.pool.reconfigure(|settings| settings.max_threads = most).unwrap();
        rig.tuning().limit
    });
    assert!(matches!(limits, [4, 10..=15]), "{limits:?}");
}

#[test]
fn stuck_threads_are_replaced_only_while_other_tasks_finish() {
    let mut rig = Rig::new(sized(4, 16, 1000), 4);
    rig.pass(4);
    rig.finish();
    let stuck = occupy(&rig.pool, 2);
    rig.others = 2;
    rig.pass(3);
    assert_eq!(rig.tuning().stuck, 2);
    assert!(rig.pass(1) >= 4.0);

    for _ in 0..100 {
        rig.clock.advance(ms(250));
    }
    // Only probes are let through, after pauses that double.
    assert!(rig.tuning().stuck <= 2 + 4, "{:?}", rig.tuning());
    assert!(rig.pool.snapshot().busy_threads <= 14);
    stuck.open();
}

#[test]
fn a_pool_whose_threads_all_hang_finds_out_that_the_backend_is_back() {
    let mut rig = Rig::new(sized(4, 16, 1000), 4);
    let stuck = occupy(&rig.pool, 4);
    let probe = rig.pool.submit(|| 7).unwrap();
    for _ in 0..8 {
        rig.clock.advance(ms(250));
        // Taking the locks gives the tuner its turn, with no race against the alarm's helper.
        rig.pool.resume();
    }
    assert_eq!(value(probe), 7);

    rig.others = 4;
    rig.pass(2);
    assert_eq!(rig.tuning().stuck, 4);
    stuck.open();
}

#[test]
fn a_shutdown_drains_the_queue_and_ends_the_threads_above_the_limit() {
    let rig = Rig::with_sleepers(sized(2, 8, 100));
    let busy = occupy(&rig.pool, 2);
    let last = rig.pool.submit(|| 7).unwrap();
    rig.pool.shutdown();
    reaches(&rig.pool, |it| it.threads == 2);
    busy.open();
    assert_eq!(value(last), 7);
    drain(&rig.pool);
}

#[test]
fn joins_that_fill_the_limit_get_one_more_thread() {
    let (rig, other) = (Rig::with_sleepers(sized(2, 8, 100)), sized(2, 2, 10).build().unwrap());
    let both = Gate::default();
    let parents = [1, 2].map(|n| {
        let (home, other, both) = (rig.pool.clone(), other.clone(), both.clone());
        let child = move || home.submit(move || n).unwrap().join().unwrap();
        let parent = move || {
            both.meet(2);
            other.submit(child).unwrap().join().unwrap()
        };
        rig.pool.submit(parent).unwrap()
    });
    assert_eq!(parents.map(value), [1, 2]);
    assert_mentions(&rig.tuning().moves.last().unwrap().evidence, &["a join"]);
}

#[test]
fn pools_that_cannot_be_tuned_say_why() {
    let shapes = [
        (Pool::builder("test").serial(), "serial"),
        #[cfg(feature = "rayon")]
        (Pool::builder("test").work_stealing(2), "work-stealing"),
    ];
    for (builder, why) in shapes {
        let pool = builder.build().unwrap();
        let error = pool.reconfigure(|settings| settings.growth = Growth::Adaptive).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert_mentions(error, &[why, "adaptive"]);
    }
}
