//! What a task's key comes down to.

use std::collections::HashMap;
use std::fmt::{self, Write};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hasher, RandomState};
use std::num::NonZero;
use std::sync::LazyLock;

/// Random, so that nobody can choose texts that collide.
static SECRET: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// A hash of the key's text, so that a pool stores and compares no text under its locks.
///
/// With a million keys in use, one new key in 10¹³ shares its hash with another. The two then take
/// turns, which breaks the order of neither.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key(NonZero<u64>);

impl Key {
    /// The text is hashed as it is written, so it needs no allocation.
    pub(crate) fn of(key: impl fmt::Display) -> Self {
        let mut text = HashedText(SECRET.build_hasher());
        write!(text, "{key}").expect("a Display implementation returned an error unexpectedly");
        Self(NonZero::new(text.0.finish()).unwrap_or(NonZero::<u64>::MIN))
    }
}

/// SipHash reads a stream, so the same text gives the same hash in whatever pieces it comes.
struct HashedText(DefaultHasher);

impl Write for HashedText {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        self.0.write(piece.as_bytes());
        Ok(())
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

#[cfg(test)]
mod tests {
    use super::Key;

    #[test]
    fn equal_text_is_the_same_key_however_it_is_written() {
        let (name, number) = (std::hint::black_box("a-long-account-name"), 1_234_567);
        assert_eq!(
            Key::of(format_args!("{name}/{number}")),
            Key::of("a-long-account-name/1234567")
        );
        assert_eq!(Key::of(7), Key::of("7"));
        assert_ne!(Key::of(7), Key::of(70));
    }
}
