//! One thread that does anything that the API allows.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use millpond::{BoxError, Growth, Limiter, Pool, Repeat, Submitter, Unstarted, WhenFull, current};

use super::tickets::{Stub, Tickets};
use crate::support::{Bomb, assert_ledger, boom};

pub(super) const PERMITS: usize = 2;
const STEPS: usize = 250;

pub(super) struct Actor<'a> {
    random: Rng,
    pools: &'a [Pool; 2],
    limiter: &'a Limiter,
    tickets: &'a Tickets,
    may_nest: bool,
    unstarted: Vec<Unstarted>,
}

impl<'a> Actor<'a> {
    pub(super) fn new(
        random: Rng,
        pools: &'a [Pool; 2],
        limiter: &'a Limiter,
        tickets: &'a Tickets,
        may_nest: bool,
    ) -> Self {
        Self { random, pools, limiter, tickets, may_nest, unstarted: Vec::new() }
    }

    /// Gives the tasks that a shutdown has handed back.
    pub(super) fn act(mut self) -> Vec<Unstarted> {
        for step in 0..STEPS {
            match self.random.u8(..100) {
                ..85 => self.submit(),
                99 if step > STEPS / 2 && self.random.u8(..4) == 0 => self.stop(),
                _ => self.meddle(),
            }
        }
        self.unstarted
    }

    fn moment(&mut self) -> Duration {
        Duration::from_micros(self.random.u64(1..1000))
    }

    fn pool(&mut self) -> &'a Pool {
        &self.pools[usize::from(self.random.u8(..5) == 0)]
    }

    fn submitter(&mut self) -> Submitter {
        (0..self.random.u8(..3)).fold(self.pool().task("soak"), |on, _| match self.random.u8(..8) {
            0 => on.priority(self.random.i32(-2..3)),
            1 => on.key(self.random.u8(..3)),
            2 => on.bytes(self.random.usize(..64)),
            3 => on.after(self.moment()),
            4 => on.timeout(self.moment()),
            5 | 6 => on.tenant(self.random.u8(..3)),
            _ => on.id("id"),
        })
    }

    fn work(&mut self, stub: Stub) -> impl FnOnce() -> Result<(), BoxError> + Send + use<> {
        let (choice, moment, child) = (self.random.u8(..16), self.moment(), self.submitter());
        let (limiter, room) = (self.limiter.clone(), Arc::clone(&self.tickets.limited));
        let inner = (choice == 0).then(|| self.tickets.issue().1);
        move || {
            stub.punch();
            match choice {
                0 => drop(child.run(move || inner.map(|stub| stub.punch())).timeout(moment).join()),
                1 => return Err("it failed".into()),
                2 => boom(),
                3 => current::on_cancel(thread::yield_now, || current::sleep(moment / 8))?,
                4 => limiter.acquire().timeout(moment).join().map(|_permit| room.visit(PERMITS))?,
                5 => thread::yield_now(),
                6 | 7 => current::report_overload(),
                8 => limiter.try_acquire()?.report_overload(),
                _ => {}
            }
            Ok(())
        }
    }

    fn submit(&mut self) {
        let (on, (ticket, stub)) = (self.submitter(), self.tickets.issue());
        let work = self.work(stub);
        let handle = match self.random.u8(..20) {
            0..=3 => return drop(on.execute(|| drop(work()))),
            4 => return drop(on.run_fallible(work)),
            5 => return drop(on.submit(|| (work(), Bomb))),
            6 => on.try_reserve().map(|slot| slot.submit_fallible(work)),
            7 => on.reserve().timeout(self.moment()).join().map(|slot| slot.submit_fallible(work)),
            8 => on.submit_fallible(work).inspect(|handle| _ = handle.cancel()),
            9 => Ok(self.submitter().run(|| ()).then(&on, |()| work())),
            10 => {
                return drop(
                    millpond::any([on.run_fallible(work), self.submitter().run(|| ())]).join(),
                );
            }
            11 => {
                on.run_fallible(work).zip(on.invoke_all([|| (); 3])).wait_timeout(self.moment());
                return;
            }
            12 => return self.borrow(&on, work),
            13 => return self.repeat(&on, work),
            14 => {
                let room = Arc::clone(&self.tickets.keyed);
                self.pools[0]
                    .task("keyed")
                    .key("one")
                    .submit_fallible(move || (room.visit(1), work()).1)
            }
            15 if self.may_nest => {
                // A child in its parent's pool, which the join may run in place.
                let pool = self.pool();
                let child = pool.task("child");
                return drop(pool.submit(move || child.run_fallible(work).join()));
            }
            _ => on.submit_fallible(work),
        };
        self.tickets.follow(ticket, handle);
    }

    fn borrow(&mut self, on: &Submitter, work: impl FnOnce() -> Result<(), BoxError> + Send) {
        let mut cells = [0_u8; 4];
        let ended = on.scope(|scope| {
            scope.submit_fallible(work)?;
            cells.iter_mut().try_for_each(|cell| Ok(scope.submit(|| *cell += 1).map(drop)?))
        });
        assert!(cells.iter().all(|&cell| cell == 1 || (ended.is_err() && cell == 0)), "{ended:?}");
    }

    fn repeat(
        &mut self,
        on: &Submitter,
        work: impl FnOnce() -> Result<(), BoxError> + Send + 'static,
    ) {
        let when = if self.random.bool() { Repeat::fixed_rate } else { Repeat::fixed_delay };
        let (mut work, mut left) = (Some(work), self.random.u8(1..5));
        let repeat = on.repeat(when(self.moment()), move || {
            work.take().map_or(Ok(()), |work| work())?;
            left -= 1;
            Ok(if left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        });
        repeat.iter().filter(|_| self.random.bool()).for_each(|handle| _ = handle.cancel());
    }

    fn meddle(&mut self) {
        let (pool, n, moment, flag) =
            (self.pool(), self.random.usize(..6), self.moment(), self.random.bool());
        let policies = [
            WhenFull::Reject,
            WhenFull::Discard,
            WhenFull::DiscardOldest,
            WhenFull::CallerRuns,
            WhenFull::Wait(moment),
        ];
        match self.random.u8(..16) {
            0 => assert_ledger(&pool.snapshot()),
            1 => drop((pool.running(), pool.prestart())),
            2 => {
                pool.pause();
                thread::yield_now();
                pool.resume();
            }
            3 => drop(self.limiter.reconfigure(|s| {
                s.concurrency = 1 + n % PERMITS;
                s.deadline = flag.then_some(moment);
                s.adaptive = n > 1;
            })),
            4 if flag => _ = pool.wait_idle(moment),
            4 => pool.set_guarded(n == 0),
            // Many of these are invalid for the pool's shape, and must change nothing.
            key => drop(pool.reconfigure(|s| match key {
                5 => s.core_threads = n,
                6 => (s.core_threads, s.max_threads) = (s.core_threads.min(n), n),
                7 | 8 => s.queue_capacity = n * n,
                9 => s.when_full = policies[n % policies.len()],
                10 => {
                    (s.queue_timeout, s.run_timeout) =
                        (flag.then_some(moment), (n < 2).then_some(moment))
                }
                11 => {
                    (s.core_timeout, s.growth) =
                        (flag, [Growth::QueueFirst, Growth::ThreadsFirst, Growth::Adaptive][n % 3])
                }
                12 => s.queue_bytes = 32 << n,
                13 => s.deadline = flag.then_some(moment),
                14 => s.tenant_threads = if flag { n } else { millpond::UNBOUNDED },
                _ => (s.scheduled_capacity, s.max_waiters) = (4 << n, n + 1),
            })),
        }
    }

    fn stop(&mut self) {
        let (pool, grace) = (self.pool(), self.moment());
        match self.random.u8(..3) {
            0 => pool.shutdown(),
            1 => self.unstarted.extend(pool.shutdown_now()),
            _ => self.unstarted.extend(pool.close(grace, grace).join().unwrap().unstarted),
        }
        // Another actor may be waiting for one of these, so only those that none awaits are kept.
        let (kept, rest): (Vec<_>, Vec<_>) =
            self.unstarted.drain(..).partition(|task| task.info().kind() == "keyed");
        self.unstarted = kept;
        rest.into_iter().for_each(|task| drop(self.pools[1].adopt(task)));
    }
}
