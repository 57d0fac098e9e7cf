//! A token carries a task's context and signal to whichever thread does a part of its work.

use std::thread;

use millpond::ErrorKind;
use millpond::context::Local;
use tracing::info_span;

use super::*;

static TENANT: Local<u32> = Local::new();

#[test]
fn a_token_gives_the_submitters_context_on_any_thread() {
    isolated(|| {
        tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
        let (pool, _clock) = clocked(sized(1, 1, 4));
        let task = current::with_token(|token: &current::Token| {
            let look = || (token.get(&TENANT), token.span().id(), token.remaining());
            thread::scope(|threads| [look(), threads.spawn(look).join().unwrap()])
        });
        let request = info_span!("request");
        let timed = pool.task("t").timeout(SECOND);
        let seen = request.in_scope(|| TENANT.scope(7, || timed.run(task)));
        let right = (Some(7), request.id(), Some(SECOND));
        assert_eq!(value(seen), [right.clone(), right]);
    });
}

#[test]
fn the_token_of_a_plain_task_is_empty() {
    let pool = sized(1, 1, 4).build().unwrap();
    let seen = pool.run(current::with_token(|token: &current::Token| {
        (token.get(&TENANT), token.remaining(), token.is_cancelled(), token.check().is_ok())
    }));
    assert_eq!(value(seen), (None, None, false, true));
}

#[test]
fn a_token_shows_a_cancel_on_another_thread() {
    let (pool, gate, seen) = (sized(1, 1, 4).build().unwrap(), Gate::default(), Trail::default());
    let (its_gate, its_seen) = (gate.clone(), seen.clone());
    let task = pool.run(current::with_token(move |token: &current::Token| {
        its_gate.pass();
        let look = || (token.is_cancelled(), refusal(token.check()), token.remaining());
        its_seen.push(thread::scope(|threads| threads.spawn(look).join().unwrap()));
    }));
    gate.await_arrivals(1);
    task.cancel();
    gate.open();
    drain(&pool);
    assert_eq!(seen.items(), [(true, ErrorKind::Cancelled, Some(Duration::ZERO))]);
}

#[cfg(feature = "rayon")]
mod on_a_work_stealing_pool {
    use rayon::prelude::*;
    use tracing::Span;

    use super::*;

    fn stealing(name: &str) -> Builder {
        Pool::builder(name).work_stealing(3)
    }

    /// Counts the items of a parallel iterator for which `is_wrong` holds.
    fn wrong_items(is_wrong: impl Fn() -> bool + Sync) -> usize {
        (0..2_000).into_par_iter().with_max_len(1).filter(|_| is_wrong()).count()
    }

    /// Runs three tasks at once, each with its own tenant and span, and cancels the first.
    /// `count` is given the task's token, its tenant and its span.
    fn wrong_items_of_three_tasks(count: fn(&current::Token, u32, &Span) -> usize) -> Vec<usize> {
        tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
        let ((pool, _clock), gate) = (clocked(stealing("steal")), Gate::default());
        let counts = Trail::default();
        let tasks = [0, 1, 2].map(|n| {
            let (gate, counts, span) = (gate.clone(), counts.clone(), info_span!("request", n));
            let _entered = span.clone().entered();
            let task = current::with_token(move |token: &current::Token| {
                gate.pass();
                counts.push(count(token, n, &span));
            });
            TENANT.scope(n, || pool.task("t").timeout(SECOND * n.max(1)).run(task))
        });
        gate.await_arrivals(3);
        tasks[0].cancel();
        gate.open();
        drain(&pool);
        counts.items()
    }

    #[test]
    fn no_item_sees_a_local() {
        isolated(|| {
            let wrong =
                wrong_items_of_three_tasks(|_, _, _| wrong_items(|| TENANT.get().is_some()));
            assert_eq!(wrong, [0; 3]);
        });
    }

    #[test]
    fn no_item_sees_a_span() {
        isolated(|| {
            let wrong =
                wrong_items_of_three_tasks(|_, _, _| wrong_items(|| !Span::current().is_none()));
            assert_eq!(wrong, [0; 3]);
        });
    }

    #[test]
    fn no_item_sees_a_signal() {
        isolated(|| {
            let wrong = wrong_items_of_three_tasks(|_, _, _| {
                wrong_items(|| current::is_cancelled() || current::check().is_err())
            });
            assert_eq!(wrong, [0; 3]);
        });
    }

    #[test]
    fn every_item_sees_its_own_task_through_the_token() {
        isolated(|| {
            let wrong = wrong_items_of_three_tasks(|token, n, span| {
                wrong_items(|| {
                    let context = (token.get(&TENANT), token.span().id(), token.remaining());
                    let signal = [token.is_cancelled(), token.check().is_err()];
                    context != (Some(n), span.id(), Some(SECOND * n)) || signal != [n == 0; 2]
                })
            });
            assert_eq!(wrong, [0; 3]);
        });
    }

    #[test]
    fn a_task_that_saw_shutdown_now_through_its_token_is_cancelled() {
        let (pool, gate) = (stealing("steal").build().unwrap(), Gate::default());
        let its_gate = gate.clone();
        let task = pool.run(current::with_token(move |token: &current::Token| {
            its_gate.pass();
            wrong_items(|| !token.is_cancelled())
        }));
        gate.await_arrivals(1);
        pool.shutdown_now();
        gate.open();
        assert_eq!((failure(task), drain(&pool).cancelled), (ErrorKind::Cancelled, 1));
    }

    #[test]
    fn foreign_context_is_refused_at_build() {
        let before = Pool::builder("steal").propagate(|| (), |(), task| task()).work_stealing(2);
        let after = stealing("steal").propagate(|| (), |(), task| task());
        for builder in [before, after] {
            let error = builder.build().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Invalid);
            assert_mentions(error, &["steal", "propagate"]);
        }
    }

    #[test]
    fn asking_for_the_signal_without_a_token_warns_once_for_each_pool() {
        isolated(|| {
            let log = Log::capture();
            let looks: [(&str, fn()); 3] = [
                ("asks", || assert!(!current::is_cancelled())),
                ("checks", || current::check().unwrap()),
                ("hooks", || current::on_cancel(|| (), || ())),
            ];
            for (name, look) in looks {
                let pool = stealing(name).build().unwrap();
                for _ in 0..5 {
                    value(pool.run(move || (0..100).into_par_iter().for_each(|_| look())));
                }
                drain(&pool);
                let lines = log.lines_with(&format!("{name:?}"));
                assert!(matches!(&lines[..], [line] if line.contains("WARN")), "{name}: {lines:?}");
            }
        });
    }

    #[test]
    fn using_the_token_warns_of_nothing() {
        isolated(|| {
            let (log, pool) = (Log::capture(), stealing("steal").build().unwrap());
            value(pool.run(current::with_token(|token: &current::Token| {
                wrong_items(|| token.is_cancelled() || token.check().is_err())
            })));
            drain(&pool);
            assert_eq!(log.lines_with("WARN"), [""; 0]);
        });
    }
}
