//! A compact form for the figures of old samples.
//!
//! One description of a sample's fields drives both directions: [`Writer`] reads each field that it
//! is shown, and [`Reader`] sets it. Everything becomes a whole number of as few bytes as it needs,
//! and a run of zeros takes two bytes.

use std::borrow::Cow;
use std::sync::Arc;

/// The significant bits of an amount, after the first. With 8 it is within 0.2%.
const AMOUNT_BITS: u32 = 8;
/// Amounts are counted in these parts of a unit, and less than half of one is zero.
const AMOUNT_PARTS: f64 = (1_u64 << 32) as f64;

pub(super) trait Codec {
    fn count(&mut self, value: &mut u64);

    fn label(&mut self, value: &mut Cow<'static, str>);

    fn name(&mut self, value: &mut Arc<str>);

    fn size(&mut self, value: &mut usize) {
        let mut count = *value as u64;
        self.count(&mut count);
        *value = count as usize;
    }

    fn flag(&mut self, value: &mut bool) {
        let mut count = u64::from(*value);
        self.count(&mut count);
        *value = count != 0;
    }

    /// A count that is likely to be close to `base`.
    fn near(&mut self, value: &mut u64, base: u64) {
        let difference = value.wrapping_sub(base).cast_signed();
        // Small differences of either sign become small counts.
        let mut folded = ((difference << 1) ^ (difference >> 63)).cast_unsigned();
        self.count(&mut folded);
        *value = base.wrapping_add((folded >> 1) ^ (folded & 1).wrapping_neg());
    }

    /// Any number, unchanged. A round one is short.
    fn exact(&mut self, value: &mut f64) {
        let mut bits = value.to_bits().swap_bytes();
        self.count(&mut bits);
        *value = f64::from_bits(bits.swap_bytes());
    }

    /// A measurement that is not negative, to about three digits.
    fn amount(&mut self, value: &mut f64) {
        let mut code = shorten((*value * AMOUNT_PARTS).round() as u128, AMOUNT_BITS);
        self.count(&mut code);
        *value = lengthen(code, AMOUNT_BITS) as f64 / AMOUNT_PARTS;
    }

    fn optional<T: Default>(&mut self, value: &mut Option<T>, inner: impl Fn(&mut Self, &mut T)) {
        let mut is_some = value.is_some();
        self.flag(&mut is_some);
        if is_some {
            inner(self, value.get_or_insert_default());
        }
    }

    fn list<T>(
        &mut self,
        values: &mut Vec<T>,
        blank: fn() -> T,
        mut inner: impl FnMut(&mut Self, &mut T),
    ) {
        let mut length = values.len();
        self.size(&mut length);
        values.reserve_exact(length - values.len());
        values.resize_with(length, blank);
        for value in values {
            inner(self, value);
        }
    }
}

/// Rounds to its highest bit and the next `bits`, and numbers all such values in order.
pub(super) fn shorten(value: u128, bits: u32) -> u64 {
    let shift = (value | (1 << bits)).ilog2() - bits;
    let rounded = value.saturating_add((1 << shift) >> 1) >> shift;
    (u64::from(shift) << bits) + rounded as u64
}

/// The value that [`shorten`] gave this number.
pub(super) fn lengthen(code: u64, bits: u32) -> u128 {
    let shift = (code >> bits).saturating_sub(1);
    u128::from(code - (shift << bits)) << shift
}

/// The figures of some samples, and each text in them once.
#[derive(Clone, Debug, Default)]
pub(super) struct Packed {
    bytes: Vec<u8>,
    labels: Vec<Cow<'static, str>>,
    names: Vec<Arc<str>>,
}

impl Packed {
    pub(super) fn shrink_to_fit(&mut self) {
        self.bytes.shrink_to_fit();
    }
}

/// It adds to what is packed already.
pub(super) struct Writer<'a> {
    packed: &'a mut Packed,
    /// Whether the last two bytes are a run of zeros.
    is_in_run: bool,
}

impl<'a> Writer<'a> {
    pub(super) fn new(packed: &'a mut Packed) -> Self {
        Self { packed, is_in_run: false }
    }
}

fn index_in<T: Clone + PartialEq>(texts: &mut Vec<T>, text: &T) -> usize {
    texts.iter().position(|known| known == text).unwrap_or_else(|| {
        texts.push(text.clone());
        texts.len() - 1
    })
}

impl Codec for Writer<'_> {
    fn count(&mut self, value: &mut u64) {
        let bytes = &mut self.packed.bytes;
        match bytes.last_mut() {
            Some(run) if *value == 0 && self.is_in_run && *run < u8::MAX => *run += 1,
            _ if *value == 0 => bytes.extend([0, 1]),
            _ => {
                // Each byte has seven bits, lowest first, and its top bit says that more follow.
                let mut rest = *value;
                while rest >= 0x80 {
                    bytes.push(rest as u8 | 0x80);
                    rest >>= 7;
                }
                bytes.push(rest as u8);
            }
        }
        self.is_in_run = *value == 0;
    }

    fn label(&mut self, value: &mut Cow<'static, str>) {
        let mut index = index_in(&mut self.packed.labels, value);
        self.size(&mut index);
    }

    fn name(&mut self, value: &mut Arc<str>) {
        let mut index = index_in(&mut self.packed.names, value);
        self.size(&mut index);
    }
}

pub(super) struct Reader<'a> {
    packed: &'a Packed,
    position: usize,
    zeros_left: u8,
}

impl<'a> Reader<'a> {
    pub(super) fn new(packed: &'a Packed) -> Self {
        Self { packed, position: 0, zeros_left: 0 }
    }

    fn byte(&mut self) -> u8 {
        self.position += 1;
        self.packed.bytes[self.position - 1]
    }

    fn index(&mut self) -> usize {
        let mut index = 0;
        self.size(&mut index);
        index
    }
}

impl Codec for Reader<'_> {
    fn count(&mut self, value: &mut u64) {
        *value = 0;
        if self.zeros_left > 0 {
            self.zeros_left -= 1;
            return;
        }
        let mut byte = self.byte();
        if byte == 0 {
            self.zeros_left = self.byte() - 1;
        }
        let mut shift = 0;
        while byte >= 0x80 {
            *value |= u64::from(byte & 0x7f) << shift;
            shift += 7;
            byte = self.byte();
        }
        *value |= u64::from(byte) << shift;
    }

    fn label(&mut self, value: &mut Cow<'static, str>) {
        *value = self.packed.labels[self.index()].clone();
    }

    fn name(&mut self, value: &mut Arc<str>) {
        *value = Arc::clone(&self.packed.names[self.index()]);
    }
}
