//! What the text of a key or a tenant comes down to.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hasher, RandomState};
use std::num::NonZero;
use std::sync::LazyLock;

/// Random, so that nobody can choose texts that collide.
static SECRET: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// A hash of the text, so that a pool compares no text under its locks.
///
/// With a million keys in use, one new key in 10¹³ shares its hash with another. The two then take
/// turns, which breaks the order of neither.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key(NonZero<u64>);

/// SipHash reads a stream, so the same text gives the same key in whatever pieces it comes.
pub(super) struct KeyWriter(DefaultHasher);

impl KeyWriter {
    #[inline]
    pub(super) fn new() -> Self {
        Self(SECRET.build_hasher())
    }

    #[inline]
    pub(super) fn write(&mut self, piece: &str) {
        self.0.write(piece.as_bytes());
    }

    #[inline]
    pub(super) fn finish(&self) -> Key {
        Key(NonZero::new(self.0.finish()).unwrap_or(NonZero::<u64>::MIN))
    }
}

/// A map that does not hash its keys a second time.
pub(crate) type KeyMap<V> = HashMap<Key, V, BuildHasherDefault<AlreadyHashed>>;

#[derive(Default)]
pub(crate) struct AlreadyHashed(u64);

impl Hasher for AlreadyHashed {
    fn write(&mut self, _: &[u8]) {
        unreachable!("a key hashes as one `u64`");
    }

    #[inline]
    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}
