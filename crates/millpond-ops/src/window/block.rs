//! Half a minute of samples in a fraction of their space. Times and other measurements come back
//! within 0.2%, and all else as it was.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::codec::{Codec, Packed, Reader, Writer};
use super::reading::{Gauges, Occupant};
use super::sample::{Downstream, KindSample, Process, Sample};

#[derive(Clone, Debug, Default)]
pub(super) struct Block {
    packed: Packed,
    len: usize,
    /// The time of the last sample, in milliseconds since the epoch.
    last_time: u64,
}

impl Block {
    pub(super) const FULL: usize = 30;

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn push(&mut self, mut sample: Sample) {
        visit(&mut Writer::new(&mut self.packed), &mut sample, &mut self.last_time);
        self.len += 1;
        if self.len.is_multiple_of(Self::FULL) {
            self.packed.shrink_to_fit();
        }
    }

    /// Oldest first.
    pub(super) fn samples(&self) -> impl Iterator<Item = Arc<Sample>> {
        let (mut reader, mut last_time, blank) = (Reader::new(&self.packed), 0, Sample::default());
        (0..self.len).map(move |_| {
            let mut sample = blank.clone();
            visit(&mut reader, &mut sample, &mut last_time);
            Arc::new(sample)
        })
    }
}

/// Each pattern names every field, so that a new one cannot be forgotten.
fn visit<C: Codec>(codec: &mut C, sample: &mut Sample, last_time: &mut u64) {
    let Sample {
        time,
        seconds,
        gauges,
        queues_from,
        hot_key,
        heaviest_tenant,
        counts,
        job_growth,
        queue_wait,
        run_time,
        patience,
        busy_seconds,
        wasted_seconds,
        cpu_seconds,
        kinds,
        limiter_waits,
        downstream,
        process,
    } = sample;
    let since_epoch = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let mut millis = since_epoch.as_millis() as u64;
    codec.near(&mut millis, *last_time + 1000);
    *time = SystemTime::UNIX_EPOCH + Duration::from_millis(millis);
    *last_time = millis;

    codec.amount(seconds);
    codec.optional(queues_from, C::size);
    visit_gauges(codec, gauges);
    visit_occupant(codec, hot_key);
    visit_occupant(codec, heaviest_tenant);
    codec.exact(job_growth);
    counts.visit(codec);
    for histogram in [queue_wait, run_time, patience] {
        histogram.visit(codec);
    }
    codec.amount(wasted_seconds);
    codec.amount(busy_seconds);
    codec.optional(cpu_seconds, C::amount);
    codec.list(kinds, KindSample::default, visit_kind);
    codec.list(limiter_waits, Default::default, |codec, (limiter, waited)| {
        let mut name: Arc<str> = limiter.as_str().into();
        codec.name(&mut name);
        *limiter = name.to_string();
        codec.amount(waited);
    });
    let blank = || Downstream { name: Arc::default(), value: 0.0, saturated_at: 0.0 };
    codec.list(downstream, blank, |codec, Downstream { name, value, saturated_at }| {
        codec.name(name);
        codec.exact(value);
        codec.exact(saturated_at);
    });
    let Process {
        cpu_cores,
        cpu_quota_cores,
        cpu_throttled_share,
        memory_bytes,
        context_switch_rate,
    } = process;
    codec.optional(cpu_cores, C::amount);
    codec.optional(cpu_quota_cores, C::exact);
    codec.optional(cpu_throttled_share, C::amount);
    codec.optional(memory_bytes, C::count);
    codec.optional(context_switch_rate, C::amount);
}

/// What is usually zero comes last, and so makes one run.
fn visit_gauges<C: Codec>(codec: &mut C, gauges: &mut Gauges) {
    let Gauges {
        threads,
        busy_threads,
        max_threads,
        adaptive_limit,
        lingering,
        queued,
        waiting_for_key,
        held_back,
        tenants,
        queue_capacity,
        waiters,
        scheduled,
        oldest_wait_seconds,
        queue_timeout_seconds,
        deadline_seconds,
        job_workers,
        jobs_waiting,
        oldest_job_wait_seconds,
        paused,
    } = gauges;
    codec.optional(max_threads, C::size);
    codec.optional(queue_capacity, C::size);
    for size in [threads, busy_threads, queued] {
        codec.size(size);
    }
    codec.amount(oldest_wait_seconds);
    codec.optional(deadline_seconds, C::exact);
    codec.optional(queue_timeout_seconds, C::exact);
    for size in [lingering, waiting_for_key, held_back, tenants, waiters, scheduled] {
        codec.size(size);
    }
    codec.optional(adaptive_limit, C::size);
    codec.size(job_workers);
    codec.size(jobs_waiting);
    codec.amount(oldest_job_wait_seconds);
    codec.flag(paused);
}

fn visit_occupant(codec: &mut impl Codec, occupant: &mut Option<Occupant>) {
    let mut is_some = occupant.is_some();
    codec.flag(&mut is_some);
    if is_some {
        let blank = || Occupant { name: Arc::default(), queued: 0, running: 0 };
        let Occupant { name, queued, running } = occupant.get_or_insert_with(blank);
        codec.name(name);
        codec.size(queued);
        codec.size(running);
    }
}

fn visit_kind(codec: &mut impl Codec, kind: &mut KindSample) {
    let KindSample {
        kind,
        submitted,
        started,
        returned,
        completions,
        goodput,
        given_up,
        failures,
        turned_away,
        wait_seconds,
        run_seconds,
        busy_seconds,
    } = kind;
    codec.label(kind);
    codec.count(submitted);
    codec.near(started, *submitted);
    codec.near(returned, *started);
    codec.near(completions, *returned);
    codec.near(goodput, *completions);
    for count in [given_up, failures, turned_away] {
        codec.count(count);
    }
    for seconds in [wait_seconds, run_seconds, busy_seconds] {
        codec.amount(seconds);
    }
}
