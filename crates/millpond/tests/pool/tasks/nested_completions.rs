//! Inside a task on a full pool, `Completions` runs its tasks in place without pausing first.

use millpond::Completions;

use super::*;

/// A pause of three milliseconds for each of this many tasks would pass the deadline.
const TASKS: usize = 50_000;

#[track_caller]
fn assert_all_are_read_in_sets_of(size: usize) {
    let pool = sized(1, 1, size).build().unwrap();
    let on = pool.task("child");
    let read_one_set = move |_| {
        let mut set = Completions::new();
        (0..size).for_each(|_| set.push(on.run(|| 1)));
        set.sum::<Result<usize, _>>().unwrap()
    };
    let parent = pool.run(move || (0..TASKS / size).map(read_one_set).sum::<usize>());
    assert_eq!((value(parent), pool.snapshot().largest_threads), (TASKS, 1));
}

#[test]
fn many_small_sets_are_read_without_a_pause_for_each_task() {
    assert_all_are_read_in_sets_of(10);
}

#[test]
fn one_large_set_is_read_without_a_search_of_it_for_each_task() {
    assert_all_are_read_in_sets_of(TASKS);
}
