//! Real registries and limiters, whose heartbeats are driven by hand.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use millpond::{BoxError, Handle, Limiter, ManualClock, Permit};
use tempfile::TempDir;

use super::memory::{Connection, Network, Tables};
use crate::fleet::member::{Follower, Heartbeat, enrol};
use crate::fleet::{FleetChange, FleetRevision, FleetStatus, Identity, apply, status};
use crate::lock::Lock;
use crate::{Format, Registry, Source};

pub(super) const STEP: Duration = Duration::from_millis(100);
/// The default.
pub(super) const LEASE: u64 = 15;

pub(super) struct World {
    pub(super) tables: Arc<Lock<Tables>>,
    /// The processes that are running, oldest first.
    pub(super) nodes: Vec<Node>,
    pub(super) random: fastrand::Rng,
    /// What goes on in each new instance's `[fleet]`.
    pub(super) config: String,
    pub(super) operator: Connection,
    /// Whether no call reaches the store.
    pub(super) is_down: bool,
    now: Instant,
    /// The section of the pool `orders`, for the instances that start from now on.
    pub(super) pools: String,
    pub(super) caches: TempDir,
}

pub(super) struct Node {
    pub(super) id: u64,
    pub(super) name: String,
    pub(super) registry: Registry,
    pub(super) limiter: Limiter,
    /// The permits that its callers want at once.
    pub(super) demand: usize,
    /// How long each holds its permit.
    pub(super) hold: Duration,
    pub(super) network: Network,
    pub(super) is_leaving: bool,
    clock: ManualClock,
    connection: Arc<Connection>,
    heartbeat: Heartbeat<Connection>,
    follower: Follower,
    pub(super) beats: usize,
    next_beat: Instant,
    next_step: Instant,
    waiting: VecDeque<Handle<Permit>>,
    working: VecDeque<(Instant, Permit)>,
}

struct Text(String);

impl Source for Text {
    fn name(&self) -> String {
        "the config".into()
    }

    fn format(&self) -> Format {
        Format::Toml
    }

    fn fetch(&mut self) -> Result<String, BoxError> {
        Ok(self.0.clone())
    }
}

impl World {
    pub(super) fn new(seed: u64, budget: u32) -> Self {
        let tables = Arc::default();
        Self {
            operator: Connection::new(&tables, 0),
            tables,
            nodes: Vec::new(),
            random: fastrand::Rng::with_seed(seed),
            config: format!("budgets.db = {budget}"),
            pools: "threads = 1".into(),
            is_down: false,
            now: Instant::now(),
            caches: TempDir::new().unwrap(),
        }
    }

    pub(super) fn start(&mut self, name: &str, demand: usize) {
        self.start_program(name, demand, "shop");
    }

    pub(super) fn start_program(&mut self, name: &str, demand: usize, program: &str) {
        let id = self.random.u64(..);
        let text = format!(
            "[pools.orders]\n{}\n[limiters.db]\n[fleet]\nname = 'shop'\n\
             url = 'postgres://unused'\ninstance = '{name}'\ncache = '{}'\n{}",
            self.pools,
            self.caches.path().join(name).display(),
            self.config
        );
        let clock = ManualClock::default();
        let registry = Registry::builder().source(Text(text)).clock(&clock).build().unwrap();
        let mut me = Identity::of(&registry).unwrap();
        me.id = format!("{id:016x}");
        me.program = Some(program.to_owned());
        let connection = Arc::new(Connection::new(&self.tables, id));
        let (_, heartbeat, follower) = enrol(&registry, me, Arc::clone(&connection)).unwrap();
        self.nodes.push(Node {
            id,
            name: name.to_owned(),
            limiter: registry.limiter("db").unwrap(),
            registry,
            demand,
            hold: Duration::from_millis(500),
            network: Network::Sound,
            is_leaving: false,
            clock,
            connection,
            heartbeat,
            follower,
            beats: 0,
            next_beat: self.now,
            next_step: self.now,
            waiting: VecDeque::new(),
            working: VecDeque::new(),
        });
    }

    /// The youngest process of that name.
    pub(super) fn node(&mut self, name: &str) -> &mut Node {
        self.nodes.iter_mut().rfind(|node| node.name == name).unwrap()
    }

    pub(super) fn kill(&mut self, name: &str) {
        self.nodes.retain(|node| node.name != name);
    }

    pub(super) fn step(&mut self) {
        self.now += STEP;
        self.tables.lock().advance(STEP);
        for node in &mut self.nodes {
            node.clock.advance(STEP);
            node.work(self.now);
            *node.connection.network.lock() =
                if self.is_down { Network::Cut } else { node.network };
        }
        let (now, random) = (self.now, &mut self.random);
        self.nodes.retain_mut(|node| node.beat(now, random));
    }

    /// Steps through that time, and gives the least and the most that `figure` was.
    pub(super) fn watch(
        &mut self,
        seconds: u64,
        figure: impl Fn(&mut Self) -> usize,
    ) -> (usize, usize) {
        let figures = Vec::from_iter((0..seconds * 10).map(|_| {
            self.step();
            figure(self)
        }));
        (*figures.iter().min().unwrap(), *figures.iter().max().unwrap())
    }

    pub(super) fn pass(&mut self, seconds: u64) {
        (0..seconds * 10).for_each(|_| self.step());
    }

    /// The permits that are out in the whole fleet.
    pub(super) fn in_use(&mut self) -> usize {
        self.nodes.iter().map(Node::in_use).sum()
    }

    pub(super) fn shares(&self) -> Vec<usize> {
        self.nodes.iter().map(Node::share).collect()
    }

    pub(super) fn apply(&self, change: FleetChange) -> FleetRevision {
        apply(&self.operator, change).unwrap()
    }

    pub(super) fn status(&self) -> FleetStatus {
        status(&self.operator, "shop").unwrap()
    }
}

impl Node {
    pub(super) fn share(&self) -> usize {
        self.limiter.snapshot().share.unwrap()
    }

    pub(super) fn in_use(&self) -> usize {
        self.limiter.snapshot().in_use
    }

    fn work(&mut self, now: Instant) {
        self.working.retain(|(end, _)| *end > now);
        let wanted = if self.is_leaving { 0 } else { self.demand };
        let missing = wanted.saturating_sub(self.working.len());
        self.waiting.truncate(missing);
        self.waiting.extend((self.waiting.len()..missing).map(|_| self.limiter.acquire()));
        while let Some(answered) = self.waiting.pop_front_if(|handle| handle.is_finished()) {
            self.working.extend(answered.join().ok().map(|permit| (now + self.hold, permit)));
        }
    }

    /// Does what its two threads would. It is false once the process has left and exited.
    fn beat(&mut self, now: Instant, random: &mut fastrand::Rng) -> bool {
        if self.is_leaving {
            return !self.heartbeat.farewell(now, false);
        }
        while self.next_beat <= now {
            self.beats += 1;
            let pause =
                self.heartbeat.beat(now).unwrap_or_else(|_| self.heartbeat.retry_pause(now));
            self.next_beat = now + pause.mul_f64(1.0 - random.f64() / 10.0);
        }
        if self.next_step <= now {
            self.follower.step(now);
            self.next_step = now + Duration::from_secs(1);
        }
        true
    }
}
