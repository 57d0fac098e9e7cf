//! Load tests on real pools. Nothing here depends on how fast they run.

use std::sync::mpsc;
use std::time::Duration;

use millpond::current;
use millpond_ops::{Arrivals, ErrorKind, LoadStep, LoadTest, Sweep, Work};

const STEP: Duration = Duration::from_millis(50);
const MINUTE: Duration = Duration::from_secs(60);

fn brief() -> LoadTest {
    LoadTest::new(Arrivals::steady(2000.0)).threads([2]).duration(STEP)
}

fn scheduled(step: &LoadStep) -> u64 {
    step.offered + step.unsent
}

#[test]
fn every_step_gets_the_seeds_traffic_from_the_smallest_setting_up() {
    let (sender, progress) = mpsc::channel();
    let test = brief().threads([4, 1, 4]).on_progress(move |n, of| sender.send((n, of)).unwrap());
    let report = test.run(|| Ok(())).unwrap();
    assert_eq!(report.steps.iter().map(|step| step.threads).collect::<Vec<_>>(), [1, 4]);
    assert_eq!(progress.try_iter().collect::<Vec<_>>(), [(0, 2), (1, 2), (2, 2)]);

    let other = brief().seed(2).run(|| Ok(())).unwrap();
    assert_eq!(scheduled(&report.steps[0]), scheduled(&report.steps[1]));
    assert_ne!(scheduled(&report.steps[0]), scheduled(&other.steps[0]));
}

#[test]
fn a_stuck_pool_neither_slows_the_arrivals_nor_delays_the_end() {
    let stuck = || Ok(current::sleep(Duration::MAX)?);
    let report = brief().queue_capacity([0, 5]).run(stuck).unwrap();
    assert_eq!((report.sweep, report.knee), (Sweep::QueueCapacity, None));
    for step in &report.steps {
        let held = step.offered.min(2 + step.queue_capacity as u64);
        assert_eq!((step.unfinished, step.rejected), (held, step.offered - held), "{step:?}");
        assert!(scheduled(step) > 50);
    }
}

#[test]
fn a_task_that_ignores_the_signal_is_left_behind_and_reported() {
    let (_gate, closed) = mpsc::channel::<()>();
    let (closed, (entered, entries)) = (std::sync::Mutex::new(closed), mpsc::channel());
    let deaf = move || {
        entered.send(())?;
        Ok(closed.lock().unwrap().recv()?)
    };
    let report = brief().threads([1]).run(deaf).unwrap();
    assert_eq!(report.steps[0].left_running, entries.try_iter().count());
}

#[test]
fn made_up_tasks_stop_when_the_step_does() {
    for work in [Work::new(MINUTE, MINUTE), Work::new(Duration::ZERO, MINUTE).downstream(1)] {
        let step = brief().simulate(&work).unwrap().steps.remove(0);
        assert_eq!((step.succeeded, step.unfinished), (0, step.offered), "{work:?}");
    }
}

#[test]
fn failures_are_not_throughput() {
    let step = brief().run(|| Err("no".into())).unwrap().steps.remove(0);
    assert_eq!((step.throughput, step.failed + step.unfinished), (0.0, step.offered));
    assert_eq!(step.first_error.as_deref(), (step.failed > 0).then_some("no"));
}

#[test]
fn a_test_beyond_the_limits_is_refused_before_it_starts() {
    let cases = [
        (LoadTest::new(Arrivals::steady(0.0)), "above 0"),
        (LoadTest::new(Arrivals::ramp(1.0, 1e6)), "at most 100000"),
        (LoadTest::new(Arrivals::burst(1.0, f64::NAN, STEP)), "not NaN"),
        (LoadTest::new(Arrivals::burst(1.0, 2.0, MINUTE)), "no longer than"),
        (brief().threads([0]), "not 0"),
        (brief().threads([1025]), "not 1025"),
        (brief().threads([]), "32 steps"),
        (brief().threads(1..), "32 steps"),
        (brief().queue_capacity([usize::MAX]), "at most 1000000"),
        (brief().duration(Duration::ZERO), "at least 10ms"),
        (brief().threads([1, 2]).duration(Duration::MAX), "at most 1h"),
    ];
    for (test, why) in cases {
        let error = test.on_progress(|_, _| panic!("it started")).run(|| Ok(())).unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(why), "{error}");
    }
    for work in [Work::new(2 * MINUTE, STEP), Work::new(STEP, STEP).downstream(0)] {
        assert_eq!(brief().simulate(&work).unwrap_err().kind(), ErrorKind::Invalid);
    }
}

#[test]
fn under_a_deadline_a_result_that_comes_late_is_no_goodput() {
    let late = || current::sleep(Duration::MAX).or(Ok(()));
    let step = brief().deadline(Duration::from_millis(1)).run(late).unwrap().steps.remove(0);
    assert_eq!((step.succeeded, step.goodput, step.failed), (0, 0.0, 0));
    assert_eq!(step.offered, step.rejected + step.out_of_time + step.unfinished, "{step:?}");
    let never = brief().deadline(Duration::ZERO).run(|| Ok(()));
    assert_eq!(never.unwrap_err().kind(), ErrorKind::Invalid);
}
