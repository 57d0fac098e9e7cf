//! The texts that a task carries: its id, its key and its tenant.

use std::fmt::{self, Write};
use std::sync::Arc;

use super::key::{Key, KeyWriter};

/// The most bytes of a key's or a tenant's text that are kept to show. All of it is hashed.
const MAX_SHOWN: usize = 128;
/// Text up to this long needs no allocation of its own.
const SHORT: usize = 22;

/// They are in one allocation, so that a task which has none pays for one empty pointer.
#[derive(Clone, Debug, Default)]
pub(super) struct Names {
    pub(super) tenant: Option<Name>,
    pub(super) key: Option<Text>,
    /// The kind, if it has no row of its own in the ledger.
    pub(super) label: Option<&'static str>,
    pub(super) id: Option<Arc<str>>,
}

impl Names {
    #[cold]
    pub(super) fn of_label(label: &'static str) -> Arc<Self> {
        Arc::new(Self { label: Some(label), ..Self::default() })
    }
}

/// A key or a tenant. A pool compares only the hash, and keeps the text for its snapshots.
#[derive(Clone, Debug)]
pub(crate) struct Name {
    pub(crate) hash: Key,
    pub(crate) text: Text,
}

#[derive(Clone, Debug)]
pub(crate) enum Text {
    Short { len: u8, bytes: [u8; SHORT] },
    Long(Arc<str>),
}

impl Text {
    pub(crate) fn as_str(&self) -> &str {
        match self {
            Self::Short { len, bytes } => whole_characters(&bytes[..usize::from(*len)]),
            Self::Long(text) => text,
        }
    }
}

/// The text of `bytes`, which may have been cut in the middle of its last character.
fn whole_characters(bytes: &[u8]) -> &str {
    bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())
}

impl Name {
    /// `name` is written once, since its `Display` may be costly or may not repeat itself.
    pub(crate) fn of(name: impl fmt::Display) -> Self {
        let mut writer = NameWriter { hash: KeyWriter::new(), start: [0; MAX_SHOWN], len: 0 };
        write!(writer, "{name}").expect("a Display implementation returned an error unexpectedly");
        let text = match writer.start.first_chunk() {
            Some(bytes) if writer.len <= SHORT => {
                Text::Short { len: writer.len as u8, bytes: *bytes }
            }
            _ => Text::Long(whole_characters(&writer.start[..writer.len]).into()),
        };
        Self { hash: writer.hash.finish(), text }
    }
}

struct NameWriter {
    hash: KeyWriter,
    start: [u8; MAX_SHOWN],
    len: usize,
}

impl Write for NameWriter {
    #[inline]
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        self.hash.write(piece);
        let kept = piece.len().min(MAX_SHOWN - self.len);
        self.start[self.len..][..kept].copy_from_slice(&piece.as_bytes()[..kept]);
        self.len += kept;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Name;

    #[test]
    fn equal_text_has_the_same_hash_however_it_is_written() {
        let (name, number) = (std::hint::black_box("a-long-account-name"), 1_234_567);
        let whole = Name::of("a-long-account-name/1234567");
        assert_eq!(Name::of(format_args!("{name}/{number}")).hash, whole.hash);
        assert_eq!(Name::of(7).hash, Name::of("7").hash);
        assert_ne!(Name::of(7).hash, Name::of(70).hash);
    }

    #[test]
    fn text_is_kept_up_to_a_limit_and_what_follows_still_tells_names_apart() {
        for text in ["", "acme", &"é".repeat(11), &"x".repeat(23), &"x".repeat(128)] {
            assert_eq!(Name::of(text).text.as_str(), text);
        }
        let [one, other] = ["a", "b"].map(|end| Name::of("€".repeat(50) + end));
        assert_eq!(one.text.as_str(), "€".repeat(42));
        assert_ne!(one.hash, other.hash);
    }
}
