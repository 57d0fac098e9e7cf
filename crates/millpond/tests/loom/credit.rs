//! Submitters that spend credit against a worker that frees places.

use loom::thread;
use millpond::{ErrorKind, Pool};

use crate::{asleep, builder, explore, gate, race_is_over, set_up};

/// Offers the pool this many tasks, and counts those that it accepts.
fn accepted(pool: &Pool, offers: usize) -> usize {
    let answers = (0..offers).map(|_| pool.execute(|| ()).map_err(|error| error.kind()));
    answers.filter(|answer| *answer != Err(ErrorKind::Full)).map(Result::unwrap).count()
}

#[test]
fn a_place_that_a_worker_frees_is_given_out_exactly_once() {
    explore(4, || {
        let pool = asleep(builder().threads(1).queue_capacity(2));
        let ((first, end_first), (second, end_second)) = (gate(), gate());
        let (await_start, note_start) = gate();
        set_up(|| {
            pool.execute(first).unwrap();
            thread::yield_now();
            let second = || {
                note_start();
                second();
            };
            pool.execute(second).unwrap();
        });

        // The worker starts the second task under its own lock alone, and then starts no other.
        end_first();
        let during = accepted(&pool, 3);
        await_start();
        let after = accepted(&pool, 2);
        race_is_over();
        assert_eq!(during + after, 2);
        end_second();
    });
}

#[test]
fn no_task_is_refused_while_there_is_room() {
    explore(3, || {
        let pool = asleep(builder().threads(1).queue_capacity(1));
        // There is room for one task on the thread and one in the queue, but credit for only one.
        let first = pool.submit(|| ()).unwrap();
        assert_eq!(accepted(&pool, 1), 1);
        first.join().unwrap();
        assert_eq!(accepted(&pool, 1), 1);
        race_is_over();
    });
}
