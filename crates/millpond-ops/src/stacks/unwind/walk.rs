//! Follows a copied stack from caller to caller.
//!
//! The kernel does not give `rbp`, and code with frame pointers needs it. It is worked out from how
//! much stack the function's prologue takes. Where that fails, the slots above are tried in turn,
//! and the result is marked as a guess.

use std::sync::Arc;

use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{FrameAddress, Unwinder};

use super::memory::Memory;
use super::module::Module;
use super::{StackCopy, Trace};

const MAX_FRAMES: usize = 256;
/// What `rbp` is taken to be until a frame has restored it. Nothing can be read there.
const UNKNOWN: u64 = 1;
/// The calling convention aligns every frame pointer to this.
const ALIGNMENT: u64 = 16;
/// The most slots that are tried for one frame pointer.
const MAX_GUESSES: usize = 4096;
/// A prologue lies within this many bytes of its function's start.
const PROLOGUE: u64 = 64;

pub(super) struct Walker<'a> {
    pub(super) tables: &'a UnwinderX86_64<Arc<[u8]>>,
    pub(super) cache: &'a mut CacheX86_64,
    pub(super) modules: &'a [Module],
    pub(super) memory: &'a Memory,
    pub(super) copy: &'a StackCopy,
}

/// A frame, and the registers as they are in it.
#[derive(Clone, Copy)]
struct Position(FrameAddress, UnwindRegsX86_64);

impl Walker<'_> {
    pub(super) fn walk(&mut self) -> Trace {
        let (counter, pointer) =
            (self.copy.registers.program_counter, self.copy.registers.stack_pointer);
        let registers = UnwindRegsX86_64::new(counter, pointer, UNKNOWN);
        let mut addresses = vec![counter];
        let start = Position(FrameAddress::from_instruction_pointer(counter), registers);
        let Some(Position(frame, mut registers)) = self.follow(start, &mut addresses) else {
            return Trace { addresses, is_guess: false };
        };

        let known = addresses.len();
        let (lowest, is_exact) = self.lowest_frame_pointer(frame, registers.sp());
        let slots = (lowest..self.copy.end()).step_by(ALIGNMENT as usize).take(MAX_GUESSES);
        let is_needed = registers.bp() == UNKNOWN;
        for slot in slots.filter(|_| is_needed) {
            registers.set_bp(slot);
            if self.follow(Position(frame, registers), &mut addresses).is_none() {
                return Trace { addresses, is_guess: !is_exact || slot != lowest };
            }
            addresses.truncate(known);
        }
        Trace { addresses, is_guess: true }
    }

    /// Adds the callers up to the thread's first function, or gives the frame that it got stuck in.
    fn follow(&mut self, mut at: Position, addresses: &mut Vec<u64>) -> Option<Position> {
        while addresses.len() < MAX_FRAMES {
            let Position(frame, mut registers) = at;
            let read = &mut |address| self.copy.word(address).ok_or(());
            let caller = self.tables.unwind_frame(frame, &mut registers, self.cache, read);
            match caller.map(|address| address.and_then(FrameAddress::from_return_address)) {
                Ok(Some(caller)) if self.memory.is_code(caller.address()) => {
                    at = Position(caller, registers);
                    addresses.push(caller.address_for_lookup());
                }
                Ok(None) if self.is_first_function(frame) => break,
                _ => return Some(at),
            }
        }
        None
    }

    /// A zero on the stack ends a walk too, so this asks whether the tables alone end it here.
    fn is_first_function(&mut self, frame: FrameAddress) -> bool {
        let mut registers = UnwindRegsX86_64::new(frame.address(), UNKNOWN, UNKNOWN);
        self.tables.unwind_frame(frame, &mut registers, self.cache, &mut |_| Err(())) == Ok(None)
    }

    /// The lowest that `rbp` can be in this frame, and whether the prologue says that it is there.
    fn lowest_frame_pointer(&self, frame: FrameAddress, stack_pointer: u64) -> (u64, bool) {
        let address = frame.address_for_lookup();
        let module = self.modules.iter().find(|module| module.range.contains(&address));
        let Some(function) = module.and_then(|module| module.framed_function(address)) else {
            return (stack_pointer.next_multiple_of(ALIGNMENT), false);
        };
        let code = self.memory.read(function.start..address.min(function.start + PROLOGUE));
        let locals = code.ok().as_deref().and_then(bytes_of_locals);
        let lowest = stack_pointer + 8 * function.pushes + locals.unwrap_or(0);
        (lowest.next_multiple_of(ALIGNMENT), locals.is_some())
    }
}

/// What the first `sub rsp, N` after `mov rbp, rsp` takes, if `code` has such a prologue.
fn bytes_of_locals(code: &[u8]) -> Option<u64> {
    const SET_FRAME_POINTER: [u8; 3] = [0x48, 0x89, 0xe5];
    let set = code.windows(3).position(|bytes| bytes == SET_FRAME_POINTER)?;
    let taken = (set..code.len()).find_map(|at| match code[at..] {
        [0x48, 0x83, 0xec, bytes, ..] => Some(u64::from(bytes)),
        [0x48, 0x81, 0xec, a, b, c, d, ..] => Some(u64::from(u32::from_le_bytes([a, b, c, d]))),
        _ => None,
    });
    Some(taken.unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::bytes_of_locals;

    #[test]
    fn a_prologue_says_how_much_stack_it_takes() {
        let (start, push_rbx) = ([0x55, 0x48, 0x89, 0xe5], [0x53]);
        let with = |rest: &[u8]| bytes_of_locals(&[&start, &push_rbx[..], rest].concat());
        assert_eq!(with(&[]), Some(0));
        assert_eq!(with(&[0x48, 0x83, 0xec, 0x28]), Some(40));
        assert_eq!(with(&[0x48, 0x81, 0xec, 0x08, 0x02, 0, 0]), Some(520));
        assert_eq!(bytes_of_locals(&[0x48, 0x83, 0xec, 0x28]), None);
    }
}
