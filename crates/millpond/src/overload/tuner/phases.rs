//! Cuts the wall clock into pairs of phases, one with a higher limit and one with a lower.
//!
//! Instances that share a backend have the same name and nearly the same clock. So they go high and
//! low together with no messages, and each measures their joint effect. Alone, each would find that
//! more threads win it a larger part of the backend.

use std::hash::Hasher;

const SHORTEST: f64 = 0.25;
const LONGEST: f64 = 16.0;

#[derive(Clone, Copy, Debug)]
pub(super) struct Phase {
    /// The same for both phases of a pair.
    pub(super) pair: u64,
    pub(super) is_high: bool,
    pub(super) seconds_left: f64,
}

#[derive(Clone, Debug)]
pub(super) struct Phases {
    salt: u64,
    /// A power of two times the shortest, so that instances with different lengths still share edges.
    seconds: f64,
}

impl Phases {
    pub(super) fn new(name: &str) -> Self {
        let mut hasher = Mixer(0);
        hasher.write(name.as_bytes());
        Self { salt: hasher.finish(), seconds: SHORTEST }
    }

    /// `wall` is seconds since the epoch. The order within a pair is drawn, so that a trend or a
    /// rhythm in the traffic favours neither.
    pub(super) fn at(&self, wall: f64) -> Phase {
        // A tick that comes a hair early belongs to the phase that it was meant for.
        let index = (wall / self.seconds + 1e-3) as u64;
        let mut hasher = Mixer(self.salt);
        hasher.write(&(index / 2).to_le_bytes());
        Phase {
            pair: index / 2,
            is_high: (hasher.finish() >> 63 == 0) == index.is_multiple_of(2),
            seconds_left: (index + 1) as f64 * self.seconds - wall,
        }
    }

    /// Makes a phase last for four run times and ten tasks.
    pub(super) fn fit(&mut self, run_time: f64, limit: f64) {
        let needed = run_time * (10.0 / limit).max(4.0);
        while needed > self.seconds && self.seconds < LONGEST {
            self.seconds *= 2.0;
        }
        while needed < 0.35 * self.seconds && self.seconds > SHORTEST {
            self.seconds /= 2.0;
        }
    }
}

/// The standard library's hash may differ between the versions that a fleet runs, and this does not.
struct Mixer(u64);

impl Hasher for Mixer {
    fn write(&mut self, bytes: &[u8]) {
        for byte in bytes {
            self.0 =
                (self.0 ^ u64::from(*byte)).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            self.0 ^= self.0 >> 29;
        }
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
