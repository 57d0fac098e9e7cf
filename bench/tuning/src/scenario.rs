//! The backends and the traffic that a tuner is tried on.

/// A dependency with a number of slots, and the traffic that is sent to it.
#[derive(Clone, Copy, Debug)]
pub struct World {
    /// The calls that it serves at once. Others wait inside it.
    pub slots: usize,
    /// The mean time of a call.
    pub call_seconds: f64,
    /// The share by which calls slow for each further `slots` callers.
    pub thrash: f64,
    /// Time that a task spends outside the slots.
    pub delay_seconds: f64,
    /// It answers "too many" in place of making a call wait.
    pub refuses: bool,
    /// The share of tasks that take twenty times as long.
    pub heavy: f64,
    /// The share of tasks that hang for 30 s.
    pub hanging: f64,
    /// No call ends before this time.
    pub frozen_until: f64,
    /// Tasks a second.
    pub rate: f64,
    /// The rate in the first 0.2 s of every 3 s.
    pub burst_rate: Option<f64>,
}

impl World {
    /// The mean time of a call while the backend has that many callers, waiting ones included.
    pub fn seconds_beside(&self, callers: usize) -> f64 {
        let crowding = (callers as f64 / self.slots as f64 - 1.0).max(0.0);
        self.call_seconds * (1.0 + self.thrash * crowding)
    }
}

#[derive(Clone, Debug)]
pub struct Scenario {
    pub name: &'static str,
    pub seconds: usize,
    /// The seconds at the start that do not count.
    pub warm_up: usize,
    pub deadline: f64,
    pub queue_capacity: usize,
    /// Calls have the time that is left as their own timeout.
    pub stops_at_deadline: bool,
    /// Each instance's first limit, and its weight in the traffic.
    pub instances: Vec<(usize, f64)>,
    /// The instances' clocks are spread over this many seconds.
    pub clock_spread: f64,
    /// The second at which each phase begins.
    pub phases: Vec<(usize, World)>,
}

const FLAT: World = World {
    slots: 16,
    call_seconds: 0.02,
    thrash: 0.0,
    delay_seconds: 0.0,
    refuses: false,
    heavy: 0.0,
    hanging: 0.0,
    frozen_until: 0.0,
    rate: 1200.0,
    burst_rate: None,
};
const THRASHING: World = World { thrash: 0.15, ..FLAT };

impl Scenario {
    fn new(name: &'static str, seconds: usize, world: World) -> Self {
        let (instances, phases) = (vec![(20, 1.0)], vec![(0, world)]);
        Self {
            name,
            seconds,
            warm_up: 10,
            deadline: 0.5,
            queue_capacity: 1024,
            stops_at_deadline: false,
            instances,
            clock_spread: 0.02,
            phases,
        }
    }

    fn starting_at(self, limit: usize) -> Self {
        Self { instances: vec![(limit, 1.0)], ..self }
    }

    /// Adds a phase that differs from the last by `change`.
    fn then(mut self, second: usize, change: impl FnOnce(World) -> World) -> Self {
        let last = self.phases[self.phases.len() - 1].1;
        self.phases.push((second, change(last)));
        self
    }
}

fn backend(slots: usize, call_seconds: f64) -> World {
    World { slots, call_seconds, ..THRASHING }
}

fn shared() -> Scenario {
    let instances = [4, 4, 8, 8, 8, 8, 16, 32].map(|limit| (limit, 1.0)).to_vec();
    Scenario {
        instances,
        ..Scenario::new("shared", 100, World { rate: 2400.0, ..backend(64, 0.04) })
    }
}

pub fn named() -> Vec<Scenario> {
    let new = Scenario::new;
    let mixed = World { heavy: 0.02, rate: 1400.0, ..backend(16, 0.01) };
    let computing = World { delay_seconds: 0.018, thrash: 0.01, rate: 1400.0, ..backend(2, 0.002) };
    let sparse = World { rate: 24.0, ..backend(8, 0.5) };
    vec![
        new("plateau", 70, FLAT),
        new("thrash", 70, THRASHING),
        Scenario { warm_up: 0, ..new("too-small", 60, backend(64, 0.08)).starting_at(4) },
        Scenario { warm_up: 0, ..new("too-big", 60, THRASHING).starting_at(200) },
        new("cut", 100, backend(32, 0.04))
            .starting_at(32)
            .then(30, |world| World { slots: 8, ..world })
            .then(65, |world| World { slots: 32, ..world }),
        new("slower", 100, World { slots: 999, rate: 600.0, ..FLAT })
            .then(30, |world| World { call_seconds: 0.1, ..world })
            .then(65, |world| World { call_seconds: 0.02, ..world }),
        Scenario { deadline: 1.0, ..new("mix", 100, mixed) }
            .then(30, |world| World { heavy: 0.2, ..world })
            .then(65, |_| mixed),
        new("cpu", 70, computing),
        Scenario { warm_up: 60, ..new("quiet", 90, World { rate: 160.0, ..THRASHING }) }
            .then(60, |world| World { rate: 1600.0, ..world }),
        new("bursts", 70, World { rate: 240.0, burst_rate: Some(1600.0), ..THRASHING }),
        new("edge", 70, World { rate: 760.0, ..THRASHING }),
        new("429", 70, World { refuses: true, ..FLAT }),
        new("leak", 70, World { hanging: 0.001, ..THRASHING }),
        Scenario { warm_up: 25, ..new("stall", 60, THRASHING) }
            .then(20, |world| World { frozen_until: 25.0, ..world }),
        shared(),
        Scenario { warm_up: 60, deadline: 10.0, ..new("sparse", 600, sparse) },
    ]
}

pub fn day() -> Scenario {
    let morning = World { thrash: 0.3, rate: 600.0, ..backend(16, 0.04) };
    Scenario { deadline: 1.0, ..Scenario::new("day", 130, morning) }
        .then(40, |world| World { slots: 96, call_seconds: 0.2, ..world })
        .then(70, |world| World { slots: 6, call_seconds: 0.02, ..world })
        .then(100, |_| morning)
}

/// Other ways to use a pool.
pub fn styles() -> Vec<Scenario> {
    let cut = |name| {
        Scenario::new(name, 100, World { rate: 2400.0, ..backend(64, 0.04) })
            .then(30, |world| World { slots: 6, ..world })
            .then(65, |world| World { slots: 64, ..world })
    };
    vec![
        Scenario { queue_capacity: 0, ..Scenario::new("no queue", 70, THRASHING) },
        Scenario { queue_capacity: 0, ..cut("no queue, and a cut") },
        Scenario { deadline: 1e6, ..cut("no deadline") },
        Scenario { stops_at_deadline: true, ..cut("calls that stop at the deadline") },
    ]
}

/// A pool with a few threads and tens of tasks a second, so that every phase has few runs to go by.
pub fn small() -> Vec<Scenario> {
    let new = |name, world| Scenario {
        deadline: 2.0,
        warm_up: 20,
        ..Scenario::new(name, 70, world).starting_at(2)
    };
    let ample = World { rate: 25.0, ..backend(999, 0.1) };
    let crowded = World { rate: 80.0, thrash: 0.3, ..backend(12, 0.2) };
    let refusing = World { refuses: true, rate: 30.0, ..backend(6, 0.3) };
    vec![
        new("small, slower", ample).then(20, |world| World { call_seconds: 0.6, ..world }),
        new("small, cut", crowded).then(20, |world| World { slots: 3, ..world }),
        Scenario { warm_up: 0, ..new("small, too big", crowded).starting_at(26) },
        Scenario { warm_up: 0, ..new("small, 429", refusing).starting_at(20) },
        new("small, 429 ends", World { slots: 1, ..refusing })
            .then(20, |world| World { slots: 12, ..world }),
        new("small, hangs", ample)
            .then(20, |world| World { hanging: 1.0, ..world })
            .then(22, |_| ample),
    ]
}

/// A cold start, and best limits that move tenfold. Each is judged from its last phase's start.
pub fn steps() -> Vec<Scenario> {
    let world = |slots, call_seconds| World { rate: 2400.0, ..backend(slots, call_seconds) };
    let step = |name, from: World, to: World| {
        let scenario = Scenario::new(name, 70, from).starting_at(from.slots).then(30, |_| to);
        Scenario { deadline: 1.0, ..scenario }
    };
    vec![
        Scenario::new("cold, to 16", 40, THRASHING).starting_at(2),
        Scenario::new("cold, to 128", 40, world(128, 0.08)).starting_at(2),
        step("8 to 80", world(8, 0.05), world(80, 0.05)),
        step("80 to 8", world(80, 0.05), world(8, 0.05)),
        step("12 to 120, slower", world(12, 0.01), world(120, 0.1)),
        step("120 to 12, quicker", world(120, 0.1), world(12, 0.01)),
    ]
}

pub fn fleets() -> Vec<Scenario> {
    let unequal: Vec<(usize, f64)> = (1..=8).map(|weight| (8, f64::from(weight))).collect();
    vec![
        shared(),
        Scenario { name: "clocks 100 ms apart", clock_spread: 0.1, ..shared() },
        Scenario { name: "unequal traffic", instances: unequal.clone(), ..shared() },
        Scenario { name: "both", instances: unequal, clock_spread: 0.1, ..shared() },
    ]
}

/// Three phases, in each of which the backend and the traffic are drawn anew within a factor of four.
pub fn random(seed: u64) -> Scenario {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut between = |least: f64, most: f64| least * (most / least).powf(random.f64());
    let (slots, call_seconds, thrash) =
        (between(6.0, 64.0), between(0.01, 0.15), between(0.02, 0.5));
    let start = between(2.0, 128.0) as usize;
    let mut phase = |second: usize| {
        let (slots, call_seconds) = (slots * between(0.5, 2.0), call_seconds * between(0.5, 2.0));
        let rate = (slots / call_seconds * between(0.7, 3.0)).min(4000.0);
        (second, World { slots: slots as usize, call_seconds, thrash, rate, ..FLAT })
    };
    let phases = vec![phase(0), phase(40), phase(75)];
    let deadline = call_seconds * between(12.0, 50.0);
    Scenario { phases, deadline, ..Scenario::new("random", 110, FLAT).starting_at(start) }
}
