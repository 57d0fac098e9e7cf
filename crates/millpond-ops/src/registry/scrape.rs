//! Reads the registry for its metrics.

use super::{ExecutorReading, Registry};
use crate::export::{self, ExecutorView, HostView, LimiterView, Peaks, PoolView, Scrape};
use crate::probe::Usage;
use crate::settings::Subject;

impl Registry {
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
    pub fn prometheus(&self) -> String {
        export::render(self.scrape().families())
    }

    /// Gives the metrics of [`prometheus`](Self::prometheus) to the `metrics` crate's recorder.
    ///
    /// Call it just before the exporter renders, or every few seconds. Counters and histograms get
    /// what is new since the last call, so install the recorder first. Its counters are integers,
    /// so those of seconds rise in whole ones; a histogram's samples are within 7%.
    #[cfg(feature = "metrics")]
    pub fn publish_metrics(&self) {
        self.0.publisher.publish(|| self.scrape().families());
    }

    fn scrape(&self) -> Scrape {
        let (mut pools, mut limiters) = (Vec::new(), Vec::new());
        for entry in self.entries() {
            let name = entry.subject.name().to_owned();
            let peaks = Peaks::of(&entry.series.lock().window);
            let (revision, reverts, critical) = {
                let history = entry.history.lock();
                (history.revision(), history.reverts, history.layers.section.critical)
            };
            match &entry.subject {
                Subject::Pool(pool) => {
                    let (now, settings) = (pool.snapshot(), pool.settings());
                    pools.push(PoolView {
                        name,
                        now,
                        settings,
                        peaks,
                        revision,
                        reverts,
                        critical,
                    });
                }
                Subject::Limiter(limiter) => {
                    let (now, settings) = (limiter.snapshot(), limiter.settings());
                    limiters.push(LimiterView { name, now, settings, peaks, revision, reverts });
                }
            }
        }
        Scrape { pools, limiters, jobs: self.0.queues.statuses(), host: self.host() }
    }

    fn host(&self) -> HostView {
        let executors = self.executors().into_iter().map(|watched| {
            let ExecutorReading { threads, queued, tasks, busy_time } = *watched.latest.lock();
            ExecutorView { name: watched.name.clone(), threads, queued, tasks, busy_time }
        });
        let health = self.health();
        HostView {
            executors: executors.collect(),
            downstream: self.downstream(),
            alerts: self.alerts(),
            process: self.process(),
            // On a manual clock the real process has nothing to do with the time that passes.
            usage: if self.0.manual.is_some() { None } else { Usage::now() },
            config_healthy: health.source.is_none_or(|source| source.error.is_none()),
            config_warnings: health.warnings.len(),
            history_file_healthy: health.history_file_error.is_none(),
            notifiers: health.notifiers,
        }
    }
}
