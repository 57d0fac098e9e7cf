//! Closures stored by value, so that a task with no handle needs no allocation.
//!
//! A stored closure is one word that points to its [`Shape`], followed by as many words as it
//! captures. Rust values may be moved by copying their bytes, so that is how it goes from a
//! [`Closures`] in the queue to the [`Closure`] of the thread that calls it.
//!
//! Both types uphold one invariant: where they say that a closure is present, the words hold a
//! valid `F` and the shape is that of the same `F`. Each forgets a closure before it gives it away,
//! so none is used twice, even if it unwinds.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr;

type Word = MaybeUninit<u64>;
type Boxed = Box<dyn FnOnce() + Send>;

/// The most words that a closure may capture: 256 bytes. A larger one is boxed first.
const MAX_WORDS: usize = 32;
const SMALL_WORDS: usize = 4;
/// The words of one [`Closures`]: 8 KiB.
const SPACE: usize = 1024;

/// What can be done with a closure whose type has been erased.
struct Shape {
    words: usize,
    call: unsafe fn(*const Word),
    into_box: unsafe fn(*const Word) -> Boxed,
}

impl Shape {
    fn of<F: FnOnce() + Send + 'static>() -> &'static Self {
        const {
            let words = size_of::<F>().div_ceil(size_of::<Word>());
            &Self { words, call: call::<F>, into_box: into_box::<F> }
        }
    }
}

/// # Safety
///
/// `words` must point to a valid `F`, which must not be read again.
unsafe fn call<F: FnOnce()>(words: *const Word) {
    // SAFETY: the caller gives up a valid `F`.
    let closure = unsafe { words.cast::<F>().read() };
    closure();
}

/// # Safety
///
/// `words` must point to a valid `F`, which must not be read again.
unsafe fn into_box<F: FnOnce() + Send + 'static>(words: *const Word) -> Boxed {
    // SAFETY: the caller gives up a valid `F`.
    Box::new(unsafe { words.cast::<F>().read() })
}

/// Room for one closure. It is filled in place and reused, because it is too large to move cheaply.
pub(crate) struct Closure {
    shape: Option<&'static Shape>,
    words: [Word; MAX_WORDS],
    /// Gives this type the auto traits of what it holds.
    holds: PhantomData<Boxed>,
}

impl Closure {
    pub(crate) const fn empty() -> Self {
        Self { shape: None, words: [Word::uninit(); _], holds: PhantomData }
    }

    /// Whether an `F` can be stored as it is.
    pub(crate) const fn fits<F>() -> bool {
        size_of::<F>() <= size_of::<[Word; MAX_WORDS]>() && align_of::<F>() <= align_of::<Word>()
    }

    /// Fills an empty one.
    pub(crate) fn set<F: FnOnce() + Send + 'static>(&mut self, closure: F) {
        assert!(Self::fits::<F>() && self.shape.is_none());
        // SAFETY: the words are large enough and aligned for an `F`, as just asserted.
        unsafe { self.words.as_mut_ptr().cast::<F>().write(closure) };
        self.shape = Some(Shape::of::<F>());
    }

    /// Calls the closure, if there is one, and leaves this empty.
    #[inline]
    pub(crate) fn call(&mut self) {
        if let Some(shape) = self.shape.take() {
            // SAFETY: the closure was present, and has just been forgotten.
            unsafe { (shape.call)(self.words.as_ptr()) }
        }
    }

    pub(crate) fn take_boxed(&mut self) -> Option<Boxed> {
        let shape = self.shape.take()?;
        // SAFETY: the closure was present, and has just been forgotten.
        Some(unsafe { (shape.into_box)(self.words.as_ptr()) })
    }
}

impl Drop for Closure {
    fn drop(&mut self) {
        drop(self.take_boxed());
    }
}

/// Up to [`POSITIONS`](Self::POSITIONS) closures, packed one after another. Space comes back only
/// when all have been taken.
#[repr(C)]
pub(crate) struct Closures {
    /// A bit for each position that holds a closure.
    present: u64,
    /// The words in use, at most `SPACE`. It is 0 while there is no `space`.
    used: usize,
    space: Option<Box<[Word; SPACE]>>,
    /// For each position that is present, the word of `space` that points to its shape.
    offsets: [u16; Self::POSITIONS],
    /// Gives this type the auto traits of what it holds.
    holds: PhantomData<Boxed>,
}

impl Closures {
    pub(crate) const POSITIONS: usize = u64::BITS as usize;
    /// This many closures fit in an empty one, whatever they capture.
    pub(crate) const ALWAYS_FIT: usize = SPACE / (1 + MAX_WORDS);

    pub(crate) const fn new() -> Self {
        Self { present: 0, used: 0, space: None, offsets: [0; _], holds: PhantomData }
    }

    /// Whether there is space for one more closure that captures `bytes`.
    #[inline]
    pub(crate) fn has_space(&self, bytes: usize) -> bool {
        self.used + 1 + bytes.div_ceil(size_of::<Word>()) <= SPACE
    }

    /// Whether there is space for all that `other` holds.
    pub(crate) fn has_space_for_all(&self, other: &Self) -> bool {
        self.used + other.used <= SPACE
    }

    /// Stores a closure that [fits](Closure::fits), at a free position, where there is space.
    #[inline(always)]
    pub(crate) fn put<F: FnOnce() + Send + 'static>(&mut self, position: usize, closure: F) {
        assert!(Closure::fits::<F>());
        let words = self.claim(position, Shape::of::<F>());
        // SAFETY: `claim` gave as many words as an `F` needs, and an `F` needs no more alignment.
        unsafe { words.as_mut_ptr().cast::<F>().write(closure) };
    }

    /// As [`put`](Self::put), for what `from` holds, if anything. It leaves `from` empty.
    pub(crate) fn put_from(&mut self, position: usize, from: &mut Closure) {
        if let Some(shape) = from.shape {
            self.claim(position, shape).copy_from_slice(&from.words[..shape.words]);
            from.shape = None;
        }
    }

    /// Marks a closure as present and gives its words. The caller fills them without unwinding.
    #[inline(always)]
    fn claim(&mut self, position: usize, shape: &'static Shape) -> &mut [Word] {
        let space = self.space.get_or_insert_with(new_space);
        let start = self.used;
        let (shape_word, words) = space[start..=start + shape.words].split_at_mut(1);
        self.offsets[position] = start as u16;
        // SAFETY: a word is large enough and aligned for a reference.
        unsafe { shape_word.as_mut_ptr().cast::<&'static Shape>().write(shape) };
        self.used = start + 1 + shape.words;
        self.present |= 1 << position;
        words
    }

    /// Moves the closure at `position`, if there is one, into `to`, which must be empty.
    #[inline(always)]
    pub(crate) fn take(&mut self, position: usize, to: &mut Closure) {
        let start = usize::from(self.offsets[position]);
        let Some(space) = self.space.as_ref().filter(|_| self.present & (1 << position) != 0)
        else {
            return;
        };
        // SAFETY: the position is present, so `claim` wrote a shape to this word.
        let shape = unsafe { ptr::from_ref(&space[start]).cast::<&'static Shape>().read() };
        assert!(to.shape.is_none());
        // Copying a fixed few words, even if some are not the closure's, saves calling `memcpy`.
        match space[start + 1..].first_chunk::<SMALL_WORDS>().filter(|_| shape.words <= SMALL_WORDS)
        {
            Some(words) => to.words[..SMALL_WORDS].copy_from_slice(words),
            None => to.words[..shape.words].copy_from_slice(&space[start + 1..][..shape.words]),
        }
        self.present &= !(1 << position);
        to.shape = Some(shape);
    }

    /// Makes all the space usable again, once every closure has been taken.
    ///
    /// It also writes over the words that were used. Another core has read them since, and writing
    /// them together fetches their cache lines side by side, where each `put` would wait for its own.
    pub(crate) fn reset(&mut self) {
        assert_eq!(self.present, 0);
        if let Some(space) = &mut self.space {
            space[..self.used].fill(Word::zeroed());
        }
        self.used = 0;
    }
}

#[cold]
fn new_space() -> Box<[Word; SPACE]> {
    Box::new([Word::uninit(); _])
}

impl Drop for Closures {
    fn drop(&mut self) {
        while self.present != 0 {
            self.take(self.present.trailing_zeros() as usize, &mut Closure::empty());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
    use std::sync::Arc;

    use super::{Closure, Closures};

    /// Closures of many shapes, each of which holds a clone of `shared`.
    fn assortment(shared: &Arc<()>) -> Closures {
        let mut closures = Closures::new();
        let [small, odd, largest, doomed] = [(); 4].map(|()| Arc::clone(shared));
        let (odd, largest) = ((odd, [9_u8; 3]), (largest, [7_u64; 31]));
        closures.put(0, || ());
        closures.put(1, move || drop(small));
        closures.put(7, move || assert_eq!({ odd }.1, [9; 3]));
        closures.put(8, move || assert_eq!({ largest }.1, [7; 31]));
        closures.put(63, move || resume_unwind(Box::new(doomed)));
        closures
    }

    #[test]
    fn captures_of_any_shape_are_dropped_once_however_the_closure_ends() {
        let ends: [fn(&mut Closure); 4] = [
            Closure::call,
            |closure| *closure = Closure::empty(),
            |closure| closure.take_boxed().into_iter().for_each(|boxed| boxed()),
            |closure| Closures::new().put_from(3, closure),
        ];
        for end in ends {
            let shared = Arc::new(());
            let (mut closures, mut closure) = (assortment(&shared), Closure::empty());
            let mut panics = 0;
            for position in (0..64).chain(0..64) {
                closures.take(position, &mut closure);
                panics +=
                    usize::from(catch_unwind(AssertUnwindSafe(|| end(&mut closure))).is_err());
            }
            closures.reset();
            assert!(panics <= 1);
            assert_eq!(Arc::strong_count(&shared), 1);
        }
    }

    #[test]
    fn closures_that_are_never_taken_are_dropped_with_their_store() {
        let shared = Arc::new(());
        drop(assortment(&shared));
        assert_eq!(Arc::strong_count(&shared), 1);
    }

    #[test]
    fn what_is_too_large_or_too_aligned_does_not_fit() {
        #[repr(align(16))]
        struct Aligned;
        assert!(Closure::fits::<[u8; 256]>());
        assert!(!Closure::fits::<[u8; 257]>() && !Closure::fits::<Aligned>());
    }

    #[test]
    fn the_promised_number_of_the_largest_closures_fits_and_no_more() {
        let mut closures = Closures::new();
        for position in 0..Closures::ALWAYS_FIT {
            let words = [position as u64; 32];
            assert!(closures.has_space(256));
            closures.put(position, move || assert_eq!({ words }[0], words[31]));
        }
        assert!(!closures.has_space(256));
    }
}
