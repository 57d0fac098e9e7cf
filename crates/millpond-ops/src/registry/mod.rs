//! The registry: a thin front over the [`Parts`] that do its work.

mod builder;
mod close;

use std::fmt;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::{Arc, OnceLock, Weak, mpsc};
use std::time::{Duration, Instant};

use millpond::{Limiter, Pool, ShutdownReport};

pub use builder::RegistryBuilder;
pub use close::CloseReport;

use crate::background::{self, Background};
use crate::clock::SECOND;
use crate::lock::Lock;
use crate::names::check_name;
use crate::parts::Parts;
use crate::settings::Subject;
use crate::{
    Alert, Change, Diagnosis, DownstreamGauge, Error, Executor, Health, IncidentList, JobQueue,
    Notifier, Overview, Permits, Receipt, Revision, RunningTask, Stacks, Status, Window,
};

/// The most time that `close` gives to leaving the fleet, and to alerts that are still to be delivered.
const LAST_STEP: Duration = Duration::from_secs(5);
/// The most that it gives to incident files. Work is left behind just when no time is left, so this is extra.
const LAST_RECORD: Duration = Duration::from_secs(3);

/// Named pools and limiters, with their config, samples and history. Clones share it.
///
/// It samples every second on a thread of its own. Dropping the last clone stops that and the admin
/// server, without waiting; a pool goes on for as long as the program has a clone of it.
#[derive(Clone)]
pub struct Registry(Arc<Inner>);

struct Inner {
    parts: Arc<Parts>,
    /// What stops a background thread when it is dropped.
    attached: Lock<Vec<Box<dyn Send>>>,
    admin_address: OnceLock<SocketAddr>,
    #[cfg(feature = "metrics")]
    publisher: crate::export::Publisher,
}

impl Registry {
    /// Builds the pools and limiters of a TOML, YAML or JSON file, serves as it says, and follows it.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::builder().file(path).build()
    }

    /// Starts describing a registry. One with no config holds only what code registers.
    pub fn builder() -> RegistryBuilder {
        RegistryBuilder::default()
    }

    /// The pool of that name. Every call gives the same one.
    pub fn pool(&self, name: &str) -> Result<Pool, Error> {
        self.parts().catalog.hand_out(name, "pool", |subject| subject.pool().cloned())
    }

    /// The limiter of that name. Every call gives the same one.
    pub fn limiter(&self, name: &str) -> Result<Limiter, Error> {
        self.parts().catalog.hand_out(name, "limiter", |subject| subject.limiter().cloned())
    }

    /// Adds a pool that was built in code. The config then governs it too, from this call on.
    ///
    /// It takes the place of one that the config describes, unless [`pool`](Self::pool) has already
    /// given that out, and of one that is shut down. Otherwise a name that is taken is a `Conflict`.
    ///
    /// A pool that replaces one that is shut down continues its history. A registered pool is
    /// forgotten a minute after it has terminated. Its config section cannot have `serial` or
    /// `stack_size`.
    pub fn register(&self, pool: &Pool) -> Result<(), Error> {
        self.parts().changes.register(Subject::Pool(pool.clone()))
    }

    /// [`register`](Self::register) for a limiter.
    pub fn register_limiter(&self, limiter: &Limiter) -> Result<(), Error> {
        self.parts().changes.register(Subject::Limiter(limiter.clone()))
    }

    /// Checks a change against the bounds, the pool and the revision, then applies and records it.
    ///
    /// It waits up to 5 s for the history file to reach the disk. Do not call it from an
    /// observer or a thread spawner, which another change may be running.
    ///
    /// The settings must be valid for the pool both now and after each pending expiry. A refused
    /// change alters nothing, and a change that makes no difference makes no revision.
    pub fn apply(&self, change: Change) -> Result<Receipt, Error> {
        self.parts().changes.apply(&change)
    }

    /// The last 200 revisions of a pool or limiter, oldest first.
    pub fn history(&self, name: &str) -> Result<Vec<Revision>, Error> {
        self.parts().history(name)
    }

    /// Everything, now.
    pub fn overview(&self) -> Overview {
        self.parts().overview()
    }

    /// One pool or limiter, now.
    pub fn status(&self, name: &str) -> Result<Status, Error> {
        Ok(self.parts().catalog.entry(name)?.status())
    }

    /// A pool's running tasks, oldest first. A limiter has none.
    pub fn running(&self, name: &str) -> Result<Vec<RunningTask>, Error> {
        Ok(self.parts().catalog.entry(name)?.running())
    }

    /// Where each of a pool's running tasks is now. No thread is signalled or stopped.
    ///
    /// Asked again within 0.8 s, it gives the same answer. The first call loads the program's
    /// symbols, and fails with `Io` if that takes over 8 s.
    ///
    /// ```
    /// # let registry = millpond_ops::Registry::builder().build()?;
    /// # registry.register(&millpond::Pool::builder("orders").build()?)?;
    /// for group in registry.stacks("orders")?.groups {
    ///     println!("{} {}", group.threads.len(), group.place);
    /// }
    /// # Ok::<(), millpond::BoxError>(())
    /// ```
    pub fn stacks(&self, name: &str) -> Result<Stacks, Error> {
        self.parts().stacks(name)
    }

    /// Who holds a limiter's permits, and who waits for one. A pool has neither.
    pub fn permits(&self, name: &str) -> Result<Permits, Error> {
        Ok(self.parts().catalog.entry(name)?.permits())
    }

    /// The incidents in its folder, those of earlier processes included.
    pub fn incidents(&self) -> Result<IncidentList, Error> {
        self.parts().incidents.list()
    }

    /// Whether the config source and the history file work.
    pub fn health(&self) -> Health {
        self.parts().health()
    }

    /// The samples of a pool, limiter or executor: one a second, for the last 16 minutes.
    ///
    /// Those older than 20 s are kept in a compact form, as [`Window`] describes.
    pub fn window(&self, name: &str) -> Result<Window, Error> {
        self.parts().window(name, None)
    }

    /// Why a pool or limiter is in trouble, if it is, and what to do.
    ///
    /// For a pool that is stalled or slow, it waits up to a second for [stacks](Self::stacks).
    ///
    /// ```
    /// # let registry = millpond_ops::Registry::builder().build()?;
    /// # registry.register(&millpond::Pool::builder("orders").build()?)?;
    /// let diagnosis = registry.diagnose("orders")?;
    /// println!("{}: {} {}", diagnosis.cause, diagnosis.summary, diagnosis.advice);
    /// # Ok::<(), millpond::BoxError>(())
    /// ```
    ///
    /// # What counts as trouble
    ///
    /// - **A lasting backlog.** The queue has not emptied for 6 s, and is not falling by more than
    ///   chance. Something has waited for over twice the usual mean run time and over 50 ms, or
    ///   callers give up or wait for room. Jobs that wait for the pool are backlog too, and are
    ///   trouble even while they drain, if that will take over a minute.
    /// - **Repeated shedding.** At least 0.5% of arrivals were rejected, discarded, expired,
    ///   forwarded or run in the caller, in three or more different seconds that span at least 5 s
    ///   and are at most 6 s apart.
    /// - **Runs that end badly**, as often as that: over 10% fail, panic or time out, by more than
    ///   chance, or over 75% of the busy time is wasted.
    /// - **A stall**, as below.
    ///
    /// # The baseline
    ///
    /// At most the last 10 s of the trouble are compared with the latest five minutes without any.
    /// The baseline leaves out the 2 s before each spell of trouble, and needs at least 8 s. When
    /// trouble outlasts the 16 minutes of samples, the last quiet minute is kept. A pool that was
    /// never healthy is compared with how it began, and a finding says so.
    ///
    /// # Causes
    ///
    /// The first row that fits is the main cause. "More than chance" is 2.5 standard errors. There
    /// is "room" when neither the CPU nor anything downstream is short, and either tasks have not
    /// slowed or the tuner has found that more threads help.
    ///
    /// | `cause` | Evidence | Advice | More threads |
    /// |---|---|---|---|
    /// | `healthy` | No trouble | None | |
    /// | `stalled` | Threads are busy, and nothing has finished for 4.5 s and for three times the usual p99 run time. With nothing queued, every thread is busy, and it is 10 s, or 60 s for a lone thread of a pool that is not `critical`. | Give the blocked call a timeout. It names the function that blocks, and lists up to 16 stuck tasks by kind, id, age and call site. | No |
    /// | `past-deadline` | Half of the work is wasted because tasks need the whole `deadline`, and they have not slowed | Raise it | No |
    /// | `failing` | Runs end badly with no backlog. If they time out or are cancelled because they have slowed, it is `slow-tasks`. | Read the errors, or roll back | No |
    /// | `hot-key` | Most of the queue is in one key's line, or waits for keys beside idle threads | Send that key less, or use finer keys | No |
    /// | `downstream-wait` | Half of the busy threads' time goes on waiting for limiters. Or a gauge is saturated 70% of the time, tasks are mostly off the CPU, and they take over 1.2 times as long, unless it always was saturated. | Send it less, or re-divide its budget | No |
    /// | `failing` | Over half of the runs fail or panic | As above | No |
    /// | `noisy-tenant` | One tenant has most of the backlog. Its share of the threads has grown by 15 points, `tenant_threads` holds it back, or it has every thread while others wait. | Limit its rate, or give it a pool | If there is room, and no cap |
    /// | `cpu-saturated` | 70% of the threads are busy, and the process uses 85% of its CPU quota or its cgroup is throttled in 25% of its periods. Or tasks that only compute have a busy thread on every core, and other processes take the rest. | Do less work, or add machines | No |
    /// | `downstream-wait` | An adaptive pool has found within the last minute that more threads do not help, or has been told "too many". From 70% of the CPU quota, it is `cpu-saturated`. | Relieve what the tasks call | No |
    /// | `slow-tasks` | Tasks take over 1.3 times as long, by more than chance, and arrivals rose less than that | Fix that kind, or its dependency. A few samples of its stacks show where the time goes. | If the tuner has found so |
    /// | `undersized` | It may have more threads, but starts none because its queue is not full | Set `growth=threads-first` | Yes |
    /// | `traffic-surge` | Arrivals are over 1.25 times the usual, by more than chance | Limit the rate, scale out, or store the work | If there is room |
    /// | `past-deadline` | 1% of arrivals expire, or time out having mostly queued. Or the share whose callers give up is 5 points above twice the usual. A `deadline` that sheds with little waste does not count. | Set a deadline | If there is room |
    /// | `downstream-wait` | Limiters take 15% of the threads' time, or a gauge is saturated | As above | No |
    /// | `undersized` | The threads cannot keep up with the usual traffic | Set the number of threads that it gives | Yes |
    /// | `unknown` | There are too few samples, the pool is paused, or work waits beside idle threads | Ask again, resume it, or look for what holds it back | |
    ///
    /// # The advised deadline
    ///
    /// If a caller waits on 80% of the tasks that queue, and the queue takes a good part of their
    /// time, the advised change is a `deadline`. More threads come second, or in the same command
    /// if the deadline is a guess and the threads at most double. The command never has a deadline
    /// for durable jobs, or for tasks that nobody is seen to wait for.
    ///
    /// | What it sees | The deadline |
    /// |---|---|
    /// | Callers cancel or drop their handles | The p95 of how long they had waited |
    /// | A limiter's permits come back early, after a long wait | That wait and hold together |
    /// | Tasks expire, or time out | About when they do |
    /// | More arrives than is answered, and nobody says that they have left | A guess: five mean run times, twice the p99, or 500 ms, whichever is longest. Use the callers' real timeout if you know it. |
    pub fn diagnose(&self, name: &str) -> Result<Diagnosis, Error> {
        self.parts().diagnose(name, Parts::patience())
    }

    /// The diagnosis of every pool and limiter, by name.
    pub fn diagnoses(&self) -> Vec<Diagnosis> {
        self.parts().diagnoses(Parts::patience())
    }

    /// The alerts that are firing, worst first and then oldest first. `docs/alerts.md` has the rules.
    ///
    /// Their figures and diagnoses are at most two seconds old.
    ///
    /// ```
    /// # let registry = millpond_ops::Registry::builder().build()?;
    /// for alert in registry.alerts() {
    ///     println!("{} {}: {}", alert.severity, alert.rule, alert.summary);
    /// }
    /// # Ok::<(), millpond::BoxError>(())
    /// ```
    pub fn alerts(&self) -> Vec<Alert> {
        self.parts().alerts.firing()
    }

    /// Sends every alert from now on to `notifier`, beside those of the config.
    ///
    /// `name` stands for it in [`health`](Self::health) and the metrics; one that is taken is a
    /// `Conflict`. A notifier that holds a clone of the registry keeps it alive for good.
    ///
    /// ```
    /// use millpond_ops::{Alert, Registry};
    ///
    /// let registry = Registry::builder().build()?;
    /// registry.add_notifier("console", |alert: &Alert| {
    ///     eprintln!("{} {}: {:?}", alert.state, alert.rule, alert.summary);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), millpond_ops::Error>(())
    /// ```
    pub fn add_notifier(&self, name: &str, notifier: impl Notifier) -> Result<(), Error> {
        check_name(name)?;
        // A reload checks its names against these, so this takes a turn among the changes.
        self.parts().changes.edit(|_| self.parts().alerts.notifiers.add(name, notifier))
    }

    /// Waits until every queued alert is delivered or given up on, as before the program exits.
    /// False if `timeout` came first.
    ///
    /// On a manual clock, a retry or a service's rate limit also waits for [`tick`](Self::tick).
    pub fn flush_alerts(&self, timeout: Duration) -> bool {
        self.parts().alerts.notifiers.flush(timeout)
    }

    /// Samples a foreign executor too, under a name that no pool or limiter has.
    ///
    /// ```
    /// # let registry = millpond_ops::Registry::builder().build()?;
    /// let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    /// registry.watch_executor("tokio", runtime.handle().clone())?;
    /// # Ok::<(), millpond::BoxError>(())
    /// ```
    pub fn watch_executor(
        &self,
        name: impl Into<String>,
        executor: impl Executor,
    ) -> Result<(), Error> {
        self.parts().monitor.add_executor(name.into(), executor)
    }

    /// Samples a downstream gauge too.
    pub fn add_gauge(&self, gauge: DownstreamGauge) -> Result<(), Error> {
        self.parts().monitor.add_gauge(gauge)
    }

    /// Shows a queue of durable jobs in the overview and the metrics, and alerts on it. If it is a
    /// `Jobs` of `millpond-store`, the admin API and the console can also list and change its jobs.
    ///
    /// It is read every 5 seconds on a thread of its own, and less often if reads are slow. On a
    /// manual clock, [`tick`](Self::tick) reads it. It may share its name with the pool that runs
    /// its jobs; another queue's name is a `Conflict`.
    ///
    /// ```
    /// use std::collections::BTreeMap;
    /// use millpond::{BoxError, ManualClock};
    /// use millpond_ops::{JobCounts, JobQueue, Registry};
    ///
    /// struct Outbox;
    ///
    /// impl JobQueue for Outbox {
    ///     fn read(&self) -> Result<BTreeMap<String, JobCounts>, BoxError> {
    ///         let mut receipts = JobCounts::default();
    ///         receipts.waiting = 3;
    ///         Ok(BTreeMap::from([("send-receipt".to_owned(), receipts)]))
    ///     }
    /// }
    ///
    /// let registry = Registry::builder().clock(&ManualClock::default()).build()?;
    /// registry.watch_jobs("outbox", Outbox)?;
    /// registry.tick();
    /// assert_eq!(registry.overview().jobs[0].counts.waiting, 3);
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Slow stores
    ///
    /// After a read, the thread rests 49 times as long as the read took, but at least 5 s and at
    /// most a minute. A change through the admin API brings the next read forward. The queue counts
    /// as unreadable until its first read, after a read fails, and once a read has taken 15 s.
    pub fn watch_jobs(&self, name: impl Into<String>, queue: impl JobQueue) -> Result<(), Error> {
        self.parts().monitor.queues.add(name.into(), queue)
    }

    /// Every metric, in Prometheus's text format. `docs/metrics.md` lists them.
    ///
    /// Serve it with the content type `text/plain; version=0.0.4; charset=utf-8`. It changes
    /// nothing, runs no user code, and answers however stuck the pools are.
    ///
    /// ```
    /// let registry = millpond_ops::Registry::builder().build()?;
    /// registry.register(&millpond::Pool::builder("render").threads(4).build()?)?;
    /// assert!(registry.prometheus().contains(r#"millpond_pool_max_threads{pool="render"} 4"#));
    /// # Ok::<(), millpond::BoxError>(())
    /// ```
    ///
    /// # Details
    ///
    /// - Pools and limiters are read at the moment of the call. Executors, downstream gauges,
    ///   memory and the CPU quota come from the last one-second sample.
    /// - A `peak` gauge is the highest of the last minute's samples and the present value, so it
    ///   can miss a burst that is shorter than a second.
    /// - Every histogram's `le` doubles from 0.000016383 to 274.877906943 (2ⁿ − 1 nanoseconds).
    ///   Those are edges of the pool's own buckets, so the counts are exact.
    /// - All ten outcomes of a pool are present from the start, at zero. Submitted tasks equal the
    ///   outcomes plus the running, queued and scheduled tasks.
    /// - A job queue's kind `other` counts as paused if any of the kinds in it is.
    pub fn prometheus(&self) -> String {
        self.parts().prometheus()
    }

    /// Gives the metrics of [`prometheus`](Self::prometheus) to the `metrics` crate's recorder.
    ///
    /// Call it just before the exporter renders, or every few seconds. Counters and histograms get
    /// what is new since the last call, so install the recorder first. Its counters are integers,
    /// so those of seconds rise in whole ones; a histogram's samples are within 7%.
    ///
    /// It needs the `metrics` feature and a recorder of `metrics` 0.25. Fractions of a second are
    /// carried over to the next call, and the exporter chooses the histograms' buckets. A recorder
    /// cannot remove a series, so a gauge that is gone or has a gap is set to NaN.
    #[cfg(feature = "metrics")]
    pub fn publish_metrics(&self) {
        self.0.publisher.publish(|| self.parts().scrape().families());
    }

    /// Where the config's `[admin]` server listens, which matters if it asked for port 0.
    pub fn admin_address(&self) -> Option<SocketAddr> {
        self.0.admin_address.get().copied()
    }

    /// For a registry on a [manual clock](crate::RegistryBuilder::clock): moves that by a second,
    /// reads the job queues and the config source, samples, and ends the guards and overrides that
    /// are due.
    ///
    /// Any other registry does all that by itself, and this does nothing.
    pub fn tick(&self) {
        if self.parts().clock.is_manual() {
            self.parts().tick();
        }
    }

    /// Closes the pools in `order`, each once the one before has ended, and then the rest together.
    ///
    /// A pool goes on taking tasks until its turn, so name first those that feed the others. When
    /// `grace` is over, every pool that is left is stopped, and the report comes at most `force`
    /// later. An unknown name is an error, and closes nothing. Then it leaves its fleet, if it has
    /// one, and delivers queued alerts. Each of those gets up to 5 s of the time that is left.
    /// Where incidents are recorded, writing the last of them may take 3 s more.
    ///
    /// It blocks. Call it from async code with `spawn_blocking`, and never from one of these pools.
    pub fn close(
        &self,
        order: &[&str],
        grace: Duration,
        force: Duration,
    ) -> Result<CloseReport, Error> {
        let in_order: Vec<Pool> =
            order.iter().map(|name| self.pool(name)).collect::<Result<_, _>>()?;
        let entries = self.parts().catalog.entries();
        let all: Vec<Pool> =
            entries.iter().filter_map(|entry| entry.subject.pool().cloned()).collect();
        let start = Instant::now();
        let report = close::close_pools(&in_order, &all, grace, force);
        self.record_shutdown(report.as_ref().map_or(&[], |report| &report.pools));
        let time_left = || grace.saturating_add(force).saturating_sub(start.elapsed());
        if let Some(member) = self.parts().fleet.member() {
            member.leave(time_left().min(LAST_STEP));
        }
        self.flush_alerts(time_left().min(LAST_STEP));
        report
    }

    /// A disk that hangs must not keep the program from exiting, so another thread writes.
    fn record_shutdown(&self, reports: &[(String, ShutdownReport)]) {
        if !self.parts().incidents.is_recording() {
            return;
        }
        self.parts().incidents.note_shutdown(reports);
        if self.parts().clock.is_manual() {
            return self.parts().record_incidents();
        }
        let (parts, (done, is_done)) = (Arc::clone(&self.0.parts), mpsc::channel::<()>());
        let _ = background::spawn("millpond-record", move || {
            parts.record_incidents();
            drop(done);
        });
        let _ = is_done.recv_timeout(LAST_RECORD);
    }

    fn new(parts: Parts) -> Self {
        Self(Arc::new(Inner {
            parts: Arc::new(parts),
            attached: Lock::default(),
            admin_address: OnceLock::new(),
            #[cfg(feature = "metrics")]
            publisher: crate::export::Publisher::default(),
        }))
    }

    /// Starts a thread that holds the parts only while it works, so that they can be dropped.
    fn each_second(&self, name: &str, offset: Duration, work: fn(&Parts)) -> Result<(), Error> {
        let parts = self.weak_parts();
        let turn = move || {
            if let Some(parts) = parts.upgrade() {
                work(&parts);
            }
        };
        self.attach(Background::start(name, Instant::now() + SECOND + offset, turn)?);
        Ok(())
    }

    pub(crate) fn parts(&self) -> &Parts {
        &self.0.parts
    }

    /// For a thread that must not keep the registry alive.
    pub(crate) fn weak_parts(&self) -> Weak<Parts> {
        Arc::downgrade(&self.0.parts)
    }

    /// Keeps `guard` until the registry is dropped.
    pub(crate) fn attach(&self, guard: impl Send + 'static) {
        self.0.attached.lock().push(Box::new(guard));
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = self.parts().catalog.entries();
        let names: Vec<&str> = entries.iter().map(|entry| entry.subject.name()).collect();
        f.debug_struct("Registry").field("names", &names).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use millpond::ManualClock;

    use crate::{Alert, AlertState, Registry};

    /// A pool that the program has asked for is never removed, so this goes behind its back.
    #[test]
    fn a_removed_pools_alerts_resolve() {
        let file = tempfile::NamedTempFile::with_suffix(".toml").unwrap();
        std::fs::write(&file, "[pools.mail]\ncritical = true\nqueue_capacity = 0").unwrap();
        let builder = Registry::builder().file(&file).clock(&ManualClock::default());
        let (registry, (outbox, inbox)) = (builder.build().unwrap(), mpsc::channel());
        registry.add_notifier("test", move |alert: &Alert| Ok(outbox.send(alert.state)?)).unwrap();
        let pool = registry.parts().catalog.entry("mail").unwrap().subject.pool().unwrap().clone();
        pool.pause();
        assert!(pool.execute(|| ()).is_err());

        std::fs::write(&file, "[pools.render]").unwrap();
        (0..2).for_each(|_| registry.tick());
        assert!(registry.flush_alerts(Duration::from_secs(60)));
        assert!(inbox.try_iter().eq([AlertState::Firing, AlertState::Resolved]));
        assert_eq!(registry.alerts(), []);
    }
}
