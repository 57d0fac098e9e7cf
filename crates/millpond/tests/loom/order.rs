//! Keys, priorities and tenants against workers that take the next task under their own lock alone.

use std::sync::{Arc, Mutex};

use crate::{asleep, builder, explore, gate, race_is_over};

/// Loom does not see this lock, so it adds no ordering that could hide a fault in the pool.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<&'static str>>>);

impl Log {
    fn writer(&self, line: &'static str) -> impl FnOnce() + Send + use<> {
        let log = self.clone();
        move || log.0.lock().unwrap().push(line)
    }

    fn lines(&self) -> Vec<&'static str> {
        self.0.lock().unwrap().clone()
    }
}

#[test]
fn a_key_passes_to_its_next_task_once_the_first_has_returned() {
    explore(2, || {
        let (pool, log) = (asleep(builder().threads(2)), Log::default());
        let (keyed, (wait, open)) = (pool.task("keyed").key("a"), gate());
        let write = log.writer("first");
        let first = || {
            wait();
            write();
        };
        keyed.execute(first).unwrap();
        let second = keyed.submit(log.writer("second")).unwrap();
        open();
        second.join().unwrap();
        race_is_over();
        assert_eq!(log.lines(), ["first", "second"]);
    });
}

#[test]
fn a_task_of_higher_priority_overtakes_one_that_was_collected() {
    explore(3, || {
        let (pool, log) = (asleep(builder().threads(1)), Log::default());
        let (urgent, (wait, open)) = (pool.task("urgent").priority(1), gate());
        // Collecting this task withdraws its announcement, which must not silence the next one.
        urgent.execute(log.writer("early")).unwrap();
        pool.execute(wait).unwrap();
        let plain = pool.submit(log.writer("plain")).unwrap();
        urgent.execute(log.writer("late")).unwrap();
        open();
        plain.join().unwrap();
        race_is_over();
        assert_eq!(log.lines(), ["early", "late", "plain"]);
    });
}

#[test]
fn a_task_that_frees_a_key_and_a_tenants_thread_starts_both_who_waited() {
    explore(2, || {
        let pool = asleep(builder().threads(2).tenant_threads(1));
        let ((wait, open), (wait_for_other, other_ran)) = (gate(), gate());
        let [a, b] = ["a", "b"].map(|tenant| pool.task("work").tenant(tenant));
        // Whichever of the two starts first, both threads are needed.
        let (other_way, one_ran) = gate();
        let handles = crate::set_up(|| {
            a.clone().key("k").execute(wait).unwrap();
            let same_key = b.key("k").submit(|| (one_ran(), wait_for_other())).unwrap();
            let same_tenant = a.submit(|| (other_ran(), other_way())).unwrap();
            loom::thread::yield_now();
            [same_key, same_tenant]
        });
        open();
        handles.into_iter().for_each(|handle| _ = handle.join().unwrap());
        race_is_over();
    });
}
