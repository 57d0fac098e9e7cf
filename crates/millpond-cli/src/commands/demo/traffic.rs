//! The customers. They arrive at random, and no slower when the service is in trouble.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use super::service::{CUSTOMERS, PASSWORD, Service};
use super::waiting::WaitingRoom;

/// How soon a stream notices a new rate, or the end.
const NAP: Duration = Duration::from_millis(50);
/// A stream that was held up, or suspended, makes up no more than this.
const MOST_BEHIND: Duration = Duration::from_secs(1);

/// How often the customers who wait are looked at.
const SWEEP: Duration = Duration::from_millis(10);
const PATIENCE: Duration = Duration::from_secs(30);
const LITTLE_PATIENCE: Duration = Duration::from_millis(500);
/// The customer whose shop is the noisy tenant.
const IMPORTER: u32 = 7;
/// Searches a second. Their server is modelled, so they need no fitting to the machine.
const SEARCHES: f64 = 10.0;
const SEARCH_FLOOD: f64 = 500.0;

/// Requests a second.
#[derive(Debug)]
pub(super) struct Rates {
    pub(super) orders: f64,
    pub(super) order_flood: f64,
    pub(super) logins: f64,
    pub(super) login_flood: f64,
    pub(super) exports: f64,
}

#[derive(Debug)]
pub(super) struct Traffic {
    rates: Rates,
    pub(super) flood_orders: AtomicBool,
    /// The same flood, of customers with little patience.
    pub(super) flood_impatiently: AtomicBool,
    /// The same flood, from one shop.
    pub(super) flood_from_one_shop: AtomicBool,
    pub(super) flood_logins: AtomicBool,
    pub(super) flood_searches: AtomicBool,
    waiting: WaitingRoom,
    stopped: AtomicBool,
}

impl Traffic {
    pub(super) fn new(rates: Rates) -> Self {
        Self {
            rates,
            flood_orders: AtomicBool::new(false),
            flood_impatiently: AtomicBool::new(false),
            flood_from_one_shop: AtomicBool::new(false),
            flood_logins: AtomicBool::new(false),
            flood_searches: AtomicBool::new(false),
            waiting: WaitingRoom::default(),
            stopped: AtomicBool::new(false),
        }
    }

    /// A thread for each stream, so that a `when_full` that blocks holds up only its own.
    ///
    /// Nobody reads the answers: the pools' ledgers count every outcome, refusals included.
    pub(super) fn start<'s>(
        &'s self,
        scope: &'s Scope<'s, '_>,
        service: &'s Service,
    ) -> io::Result<()> {
        let Self { rates, flood_logins, .. } = self;
        self.stream(scope, || self.order_rate(), |_| self.order(service))?;
        thread::Builder::new().name("customers".into()).spawn_scoped(scope, || {
            while !self.stopped.load(Relaxed) {
                self.waiting.sweep();
                thread::sleep(SWEEP);
            }
        })?;
        let logins = || if flood_logins.load(Relaxed) { rates.login_flood } else { rates.logins };
        self.stream(scope, logins, |n| {
            let guess = flood_logins.load(Relaxed).then(|| format!("password{n}"));
            drop(service.log_in(guess.unwrap_or_else(|| PASSWORD.to_owned())));
        })?;
        let searches = || if self.flood_searches.load(Relaxed) { SEARCH_FLOOD } else { SEARCHES };
        self.stream(scope, searches, |_| service.search.send())?;
        self.stream(scope, || rates.exports, |n| drop(service.export_report(n)))
    }

    pub(super) fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }

    fn order_rate(&self) -> f64 {
        let floods = [&self.flood_orders, &self.flood_impatiently, &self.flood_from_one_shop];
        if floods.iter().any(|flood| flood.load(Relaxed)) {
            self.rates.order_flood
        } else {
            self.rates.orders
        }
    }

    fn order(&self, service: &Service) {
        let is_extra = fastrand::f64() * self.order_rate() > self.rates.orders;
        let is_import = is_extra && self.flood_from_one_shop.load(Relaxed);
        let customer = if is_import { IMPORTER } else { fastrand::u32(..CUSTOMERS) };
        let patience =
            if self.flood_impatiently.load(Relaxed) { LITTLE_PATIENCE } else { PATIENCE };
        if fastrand::bool() {
            let cents = fastrand::u32(500..20_000);
            self.waiting.wait_for(service.place_order(customer, cents), patience);
        } else {
            self.waiting.wait_for(service.list_orders(customer), patience);
        }
    }

    /// Calls `request` with 1, 2, 3 and so on, as a Poisson process.
    fn stream<'s>(
        &'s self,
        scope: &'s Scope<'s, '_>,
        rate: impl Fn() -> f64 + Send + 's,
        request: impl Fn(u64) + Send + 's,
    ) -> io::Result<()> {
        let arrivals = move || {
            let (mut due, mut sent) = (Instant::now(), 0);
            while !self.stopped.load(Relaxed) {
                if due.elapsed() > MOST_BEHIND {
                    due = Instant::now();
                }
                // The process has no memory, so a gap that is cut short can be drawn afresh.
                let gap = Duration::from_secs_f64(-(1.0 - fastrand::f64()).ln() / rate());
                due += gap.min(NAP);
                thread::sleep(due.saturating_duration_since(Instant::now()));
                if gap < NAP && !self.stopped.load(Relaxed) {
                    sent += 1;
                    request(sent);
                }
            }
        };
        thread::Builder::new().name("traffic".into()).spawn_scoped(scope, arrivals).map(drop)
    }
}
