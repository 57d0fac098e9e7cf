//! Tasks as services submit them: larger, under a `tracing` subscriber, and with options.
//!
//! The other pools have no timeouts, priorities or keys, so they mostly run the plain task. The
//! ratio then says what an option costs, against going without it on another pool.

use std::time::Duration;

use millpond::Growth;
use tokio::runtime::Builder;
use tokio::task::spawn_blocking;
use tracing::Span;

use super::{async_run, batch, execute};
use crate::pools::{Execute, Millpond, Threadpool, WORKERS};
use crate::pools::{bounded, executors, submitters, watch};
use crate::probes::{tally, timing};
use crate::workload::{Contender, Measure, Rivals, Scale, Workload};

/// Long enough that no task reaches it, which is the usual fate of a timeout.
const TIMEOUT: Duration = Duration::from_secs(30);
const KIND: &str = "kind";
const PRIORITIES: u64 = 3;
const KEYS: u64 = 1_000;

pub fn plain() -> Workload {
    beside_plain_tasks("service-execute", "`execute` of 96 bytes", 2.0, plain_round::<Millpond>)
}

pub fn pool_timeouts() -> Workload {
    beside_plain_tasks("service-pool-timeouts", "With the pool's timeouts", 2.0, || {
        install_subscriber();
        let builder = bounded().threads(WORKERS).queue_timeout(TIMEOUT).run_timeout(TIMEOUT);
        let pool: Millpond = watch::pool(builder.build().unwrap()).warmed(WORKERS);
        round(|n| pool.execute(task(n)).unwrap())
    })
}

pub fn deadline() -> Workload {
    beside_plain_tasks("service-deadline", "With the pool's deadline", 2.0, || {
        install_subscriber();
        let builder = bounded().threads(WORKERS).deadline(TIMEOUT);
        let pool: Millpond = watch::pool(builder.build().unwrap()).warmed(WORKERS);
        round(|n| pool.execute(task(n)).unwrap())
    })
}

pub fn adaptive() -> Workload {
    let fixed = Rivals { label: "a fixed pool", names: &["fixed"] };
    Workload {
        name: "service-adaptive",
        title: "On an adaptive pool of 2 to 200 threads",
        contenders: vec![
            Contender::rust("millpond", || {
                install_subscriber();
                let builder =
                    bounded().core_threads(WORKERS).max_threads(200).growth(Growth::Adaptive);
                let pool: Millpond = watch::pool(builder.build().unwrap()).warmed(WORKERS);
                round(|n| pool.execute(task(n)).unwrap())
            }),
            Contender::rust("fixed", plain_round::<Millpond>),
        ],
        measures: vec![cost().at_least(1.0 / 1.1, fixed)],
    }
}

pub fn in_a_span() -> Workload {
    let threadpool = Rivals { label: "threadpool, carrying the span", names: &["threadpool"] };
    Workload {
        name: "service-span",
        title: "Inside a span",
        contenders: vec![
            Contender::rust("millpond", || {
                let pool: Millpond = started();
                request_span().in_scope(|| round(|n| pool.execute(task(n)).unwrap()))
            }),
            Contender::rust("threadpool", || {
                let pool: Threadpool = started();
                request_span().in_scope(|| round(|n| pool.execute(carrying_span(task(n)))))
            }),
        ],
        measures: vec![cost().at_least(1.2, threadpool)],
    }
}

pub fn own_timeout() -> Workload {
    beside_plain_tasks("service-timeout", "Each task with its own timeout", 1.5, || {
        let pool: Millpond = started();
        round(|n| pool.task(KIND).timeout(TIMEOUT).execute(task(n)).unwrap())
    })
}

pub fn priorities() -> Workload {
    beside_plain_tasks("service-priorities", "One of 3 priorities", 1.0, || {
        let pool: Millpond = started();
        round(|n| pool.task(KIND).priority((n % PRIORITIES) as i32).execute(task(n)).unwrap())
    })
}

pub fn keys() -> Workload {
    beside_plain_tasks("service-keys", "One of 1,000 keys", 0.7, || {
        let pool: Millpond = started();
        round(|n| pool.task(KIND).key(n % KEYS).execute(task(n)).unwrap())
    })
}

pub fn tenants() -> Workload {
    beside_plain_tasks("service-tenants", "One of 1,000 tenants", 0.7, || {
        let pool: Millpond = started();
        round(|n| pool.task(KIND).tenant(n % KEYS).execute(task(n)).unwrap())
    })
}

pub fn awaited() -> Workload {
    Workload {
        name: "service-async",
        title: "`run(..).await` from 64 Tokio tasks, in a span, with a timeout",
        contenders: vec![
            Contender::rust("millpond", || {
                let pool: Millpond = started();
                async_run::round(
                    Builder::new_multi_thread().enable_time(),
                    request_span,
                    move |n| pool.task(KIND).timeout(TIMEOUT).run(value(n)),
                )
            }),
            Contender::rust("tokio/2-threads", || {
                blocking_round(Builder::new_multi_thread().max_blocking_threads(WORKERS))
            }),
            Contender::rust("tokio/default", || blocking_round(&mut Builder::new_multi_thread())),
        ],
        measures: vec![
            Measure::new("ns a call", Scale::Cost).at_least(1.5, async_run::SPAWN_BLOCKING),
        ],
    }
}

pub fn joined() -> Workload {
    let peers = submitters!(|P| {
        let pool: P = started();
        batch::round::<P>(|n| Submit::submit(&pool, value(n)))
    });
    Workload {
        name: "service-submit",
        title: "`submit` 1,000 with a timeout each, then join them",
        contenders: with_subject(peers, || {
            let pool: Millpond = started();
            batch::round::<Millpond>(|n| pool.task(KIND).timeout(TIMEOUT).submit(value(n)).unwrap())
        }),
        measures: vec![cost().beside_all()],
    }
}

/// A workload in which Millpond's round is `subject`, and every other pool runs the plain task.
fn beside_plain_tasks(
    name: &'static str,
    title: &'static str,
    target: f64,
    subject: fn() -> Vec<f64>,
) -> Workload {
    Workload {
        name,
        title,
        contenders: with_subject(executors!(|P| plain_round::<P>()), subject),
        measures: vec![cost().at_least(target, Rivals::BEST_CRATE).beside_all()],
    }
}

/// Replaces the round of the first contender, which is Millpond.
fn with_subject(mut contenders: Vec<Contender>, round: fn() -> Vec<f64>) -> Vec<Contender> {
    contenders[0] = Contender::rust(contenders[0].name, round);
    contenders
}

fn cost() -> Measure {
    Measure::new("ns a task", Scale::Cost)
}

/// Every round has a process of its own, so each installs the subscriber once.
fn install_subscriber() {
    tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
}

/// Installs the subscriber, then starts a pool.
fn started<P: Execute>() -> P {
    install_subscriber();
    P::started(WORKERS)
}

fn request_span() -> Span {
    let span: Span = tracing::info_span!("request");
    // A disabled span costs nothing to carry, so the round would measure the wrong thing.
    assert!(!span.is_disabled(), "no subscriber is installed");
    span
}

/// Does by hand what Millpond does for every task: runs it in the span that submitted it.
fn carrying_span<T>(task: impl FnOnce() -> T + Send) -> impl FnOnce() -> T + Send {
    let span: Span = Span::current();
    move || {
        let _entered = span.enter();
        task()
    }
}

/// Captures 96 bytes and returns `number`.
fn value(number: u64) -> impl FnOnce() -> u64 + Send + 'static {
    tally::echo::<12>(number)
}

/// Captures 96 bytes and records `number`.
fn task(number: u64) -> impl FnOnce() + Send + 'static {
    let value = value(number);
    move || tally::record(value())
}

fn plain_round<P: Execute>() -> Vec<f64> {
    let pool: P = started();
    round(|n| pool.execute(task(n)))
}

/// Times `submit`, which hands the task of a given number to a pool.
fn round(submit: impl Fn(u64)) -> Vec<f64> {
    vec![timing::nanos_each(execute::TASKS, |tasks| {
        tally::complete(tasks, || (0..tasks).for_each(&submit));
    })]
}

fn blocking_round(runtime: &mut Builder) -> Vec<f64> {
    install_subscriber();
    async_run::round(runtime.enable_time(), request_span, |n| async move {
        let call = spawn_blocking(carrying_span(value(n)));
        tokio::time::timeout(TIMEOUT, call).await.expect("a task timed out")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn service_tasks_capture_96_bytes() {
        assert_eq!(size_of_val(&task(1)), 96);
        assert_eq!(size_of_val(&value(1)), 96);
    }
}
