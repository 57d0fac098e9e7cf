//! From a blocked thread's registers to named frames, on Linux on x86-64.
//!
//! A stack may hold secrets. Its bytes stay in this module, and only addresses of code leave it.

mod memory;
mod module;
mod names;
mod walk;

use std::io;
use std::sync::Arc;

use framehop::Unwinder as _;
use framehop::x86_64::{CacheX86_64, UnwinderX86_64};

use super::thread::Registers;
use crate::StackFrame;
use memory::{Mapping, Memory};
use module::Module;
use names::Names;
use walk::Walker;

/// The most of one stack that is copied.
const MAX_COPY: u64 = 1 << 20;

pub(super) struct Unwinder {
    memory: io::Result<Memory>,
    /// The start and path of each file with code, as of the last look.
    files: Vec<(u64, String)>,
    modules: Vec<Module>,
    tables: UnwinderX86_64<Arc<[u8]>>,
    cache: CacheX86_64,
    names: Names,
}

pub(super) struct StackCopy {
    registers: Registers,
    /// From the stack pointer up.
    bytes: Vec<u8>,
}

/// An address within each call, innermost first.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Trace {
    addresses: Vec<u64>,
    pub(super) is_guess: bool,
}

impl StackCopy {
    fn end(&self) -> u64 {
        self.registers.stack_pointer + self.bytes.len() as u64
    }

    fn word(&self, address: u64) -> Option<u64> {
        let offset = usize::try_from(address.checked_sub(self.registers.stack_pointer)?).ok()?;
        Some(u64::from_le_bytes(*self.bytes.get(offset..)?.first_chunk()?))
    }
}

impl Unwinder {
    pub(super) fn new() -> Self {
        Self {
            memory: Memory::open(),
            files: Vec::new(),
            modules: Vec::new(),
            tables: UnwinderX86_64::new(),
            cache: CacheX86_64::new(),
            names: Names::new(),
        }
    }

    /// Takes in the threads and libraries that have come or gone.
    pub(super) fn refresh(&mut self) {
        self.memory = Memory::open();
        let Ok(memory) = &self.memory else { return };
        let firsts = first_mappings(memory);
        let files = firsts.iter().map(|first| (first.range.start, first.path.clone())).collect();
        if self.files == files {
            return;
        }
        self.files = files;
        self.modules = firsts.iter().filter_map(|first| Module::load(memory, first)).collect();
        self.tables = UnwinderX86_64::new();
        for module in &self.modules {
            self.tables.add_module(module.for_framehop());
        }
    }

    pub(super) fn copy_stack(&self, registers: Registers) -> Result<StackCopy, String> {
        let unreadable = |why: &io::Error| format!("the process cannot read its own memory: {why}");
        let (memory, start) = (self.memory.as_ref().map_err(unreadable)?, registers.stack_pointer);
        let stack = memory.mapping_at(start).ok_or("the thread had only just started")?;
        let bytes = memory.read(start..stack.range.end.min(start + MAX_COPY));
        Ok(StackCopy { registers, bytes: bytes.map_err(|why| unreadable(&why))? })
    }

    pub(super) fn walk(&mut self, copy: &StackCopy) -> Trace {
        let Ok(memory) = &self.memory else {
            return Trace { addresses: Vec::new(), is_guess: true };
        };
        let (tables, cache, modules) = (&self.tables, &mut self.cache, &self.modules[..]);
        Walker { tables, cache, modules, memory, copy }.walk()
    }

    pub(super) fn name(&self, trace: &Trace) -> Vec<StackFrame> {
        let frames = trace.addresses.iter().filter_map(|address| {
            let module = self.modules.iter().find(|module| module.range.contains(address))?;
            Some(self.names.frames_at(module, *address))
        });
        frames.flatten().collect()
    }
}

/// For each file that has code, the mapping of its start. The symbolizer maps the same files again,
/// but with no code.
fn first_mappings(memory: &Memory) -> Vec<&Mapping> {
    let mut firsts: Vec<&Mapping> = Vec::new();
    let mut latest: Option<&Mapping> = None;
    for mapping in memory.mappings.iter().filter(|mapping| !mapping.path.is_empty()) {
        let is_continued = latest.is_some_and(|first| first.path == mapping.path);
        if mapping.file_offset == 0 && (!is_continued || !is_loaded_after(latest, mapping)) {
            latest = Some(mapping);
        }
        if mapping.is_code {
            firsts.extend(latest.take_if(|first| first.path == mapping.path));
        }
    }
    firsts
}

/// In a small file the code may begin on the first page, which is then mapped twice in a row.
fn is_loaded_after(first: Option<&Mapping>, mapping: &Mapping) -> bool {
    mapping.is_code && first.is_some_and(|first| first.range.end == mapping.range.start)
}
