//! Callers who arrive on schedule whatever the server does, and leave when their time is up.

use std::ops::Range;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until, timeout};
use tower::ServiceExt;

use crate::servers::{Server, Service};
use crate::traffic::{Case, Kind, NOISY, PATIENCE, Request, THREADS, WARM_UP};

const RETRIES: usize = 3;
const BACK_OFF: Duration = Duration::from_millis(50);

struct Attempt {
    request: Request,
    /// Seconds from the start.
    sent: f64,
    /// `None` if no reply came in time.
    latency: Option<Duration>,
}

pub struct Tally {
    attempts: Vec<Attempt>,
    period: Range<f64>,
}

pub fn call(server: Server, case: &Case, requests: &[Request], seconds: f64) -> Tally {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().max_blocking_threads(THREADS).build().expect("a runtime");
    let tries: usize = if case.kind == Kind::RetryStorm { 1 + RETRIES } else { 1 };
    let attempts: Vec<Attempt> = runtime.block_on(async {
        let (service, start) = (server.start(), Instant::now());
        let mut callers = Vec::new();
        for request in requests {
            sleep_until(start + Duration::from_secs_f64(request.at)).await;
            callers.push(tokio::spawn(caller(service.clone(), *request, tries, start)));
        }
        let mut attempts = Vec::new();
        for caller in callers {
            attempts.extend(caller.await.expect("a caller panicked"));
        }
        attempts
    });
    // It does not wait for the minutes of work that `spawn_blocking` may still have queued.
    runtime.shutdown_background();
    Tally { attempts, period: WARM_UP..WARM_UP + seconds }
}

async fn caller(service: Service, request: Request, tries: usize, start: Instant) -> Vec<Attempt> {
    let mut attempts: Vec<Attempt> = Vec::new();
    for _ in 0..tries {
        let sent = Instant::now();
        let reply = timeout(PATIENCE, service.clone().oneshot(request)).await;
        let latency =
            Some(sent.elapsed()).filter(|it| matches!(reply, Ok(Ok(()))) && *it <= PATIENCE);
        attempts.push(Attempt { request, sent: (sent - start).as_secs_f64(), latency });
        if latency.is_some() {
            break;
        }
        sleep(BACK_OFF).await;
    }
    attempts
}

impl Tally {
    /// The thread time that gave a reply in time, as a share of what the threads could have given
    /// or, if that is less, of what was asked for.
    pub fn goodput(&self) -> f64 {
        let asked: f64 = self.sent().map(|attempt| attempt.request.work.as_secs_f64()).sum();
        if asked >= self.capacity() {
            return self.useful_seconds(|_| true) / self.capacity();
        }
        let answered = self.sent().filter(|attempt| attempt.latency.is_some());
        answered.map(|attempt| attempt.request.work.as_secs_f64()).sum::<f64>() / asked
    }

    pub fn p99(&self) -> Option<Duration> {
        let mut latencies: Vec<Duration> = self.sent().filter_map(|it| it.latency).collect();
        latencies.sort_unstable();
        latencies.get(latencies.len() * 99 / 100).copied()
    }

    pub fn quiet_in_time(&self) -> f64 {
        let quiet = self.sent().filter(|attempt| attempt.request.tenant != Some(NOISY));
        quiet.clone().filter(|it| it.latency.is_some()).count() as f64 / quiet.count() as f64
    }

    /// The noisy tenant's useful thread time, as a share of what the others' leaves.
    pub fn noisy_share(&self) -> f64 {
        let left = self.capacity() - self.useful_seconds(|it| it.tenant != Some(NOISY));
        self.useful_seconds(|it| it.tenant == Some(NOISY)) / left
    }

    fn capacity(&self) -> f64 {
        THREADS as f64 * (self.period.end - self.period.start)
    }

    fn sent(&self) -> impl Iterator<Item = &Attempt> + Clone {
        self.attempts.iter().filter(|attempt| self.period.contains(&attempt.sent))
    }

    /// The work behind the replies that came in time, and within the period.
    fn useful_seconds(&self, counts: impl Fn(&Request) -> bool) -> f64 {
        let is_useful = |attempt: &&Attempt| {
            let answered = attempt.latency.map(|latency| attempt.sent + latency.as_secs_f64());
            answered.is_some_and(|at| self.period.contains(&at)) && counts(&attempt.request)
        };
        let useful = self.attempts.iter().filter(is_useful);
        useful.map(|attempt| attempt.request.work).sum::<Duration>().as_secs_f64()
    }
}
