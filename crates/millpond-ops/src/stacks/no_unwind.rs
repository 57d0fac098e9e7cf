//! What stands in for `unwind/` in a build that has none.

use super::thread::Registers;
use crate::StackFrame;

const WHY: &str = if cfg!(feature = "stacks") {
    "call stacks can be read only on Linux on x86-64"
} else {
    "the program was built without the `stacks` feature of millpond-ops"
};

pub(super) struct Unwinder;

pub(super) enum StackCopy {}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Trace {
    pub(super) is_guess: bool,
}

impl Unwinder {
    pub(super) fn new() -> Self {
        Self
    }

    pub(super) fn refresh(&mut self) {}

    pub(super) fn copy_stack(&self, _: Registers) -> Result<StackCopy, String> {
        Err(WHY.to_owned())
    }

    pub(super) fn walk(&mut self, copy: &StackCopy) -> Trace {
        match *copy {}
    }

    pub(super) fn name(&self, _: &Trace) -> Vec<StackFrame> {
        Vec::new()
    }
}
