//! The names and lines of addresses, from the symbols of the program and its libraries.

use std::fs;
use std::path::Path;

use blazesym::symbolize::source::{Elf, Source};
use blazesym::symbolize::{CodeInfo, Input, Symbolizer};

use super::module::Module;
use crate::StackFrame;
use crate::stacks::frames::is_plumbing;

/// It still leads to the running program after a deploy has replaced the file.
const PROGRAM: &str = "/proc/self/exe";
/// With generic arguments, a name can fill pages.
const LONGEST_NAME: usize = 200;

pub(super) struct Names(Symbolizer);

impl Names {
    pub(super) fn new() -> Self {
        Self(Symbolizer::builder().enable_auto_reload(false).build())
    }

    /// Innermost first. There are several where functions were inlined.
    pub(super) fn frames_at(&self, module: &Module, address: u64) -> Vec<StackFrame> {
        let offset = address - module.bias;
        let is_program = fs::read_link(PROGRAM).is_ok_and(|path| path == Path::new(&module.path));
        let path = if is_program { PROGRAM } else { &module.path };
        let look_up = |debug_syms: bool| {
            let source = Source::Elf(Elf { debug_syms, ..Elf::new(path) });
            self.0.symbolize_single(&source, Input::VirtOffset(offset)).ok()?.into_sym()
        };
        let file_name = module.path.trim_end_matches(" (deleted)").rsplit('/').next();
        let file_name = file_name.unwrap_or_default();
        let frame = |name: Option<&str>, code: Option<&CodeInfo<'_>>| {
            let file = code.map(|code| code.to_path().to_string_lossy().into_owned());
            let line = code.and_then(|code| code.line).filter(|line| *line > 0);
            StackFrame {
                function: name.map(shortened),
                location: file.as_ref().zip(line).map(|(it, line)| format!("{}:{line}", brief(it))),
                module: file_name.to_owned(),
                offset,
                is_plumbing: is_plumbing(name, file.as_deref(), file_name),
            }
        };
        let Some(symbol) = look_up(true) else { return vec![frame(None, None)] };
        // Line tables have only bare names, and the symbol table has the whole path.
        let name = look_up(false).map_or(symbol.name, |plain| plain.name);
        let inlined =
            symbol.inlined.iter().rev().map(|it| frame(Some(&it.name), it.code_info.as_ref()));
        inlined.chain([frame(Some(&name), symbol.code_info.as_deref())]).collect()
    }
}

fn shortened(name: &str) -> String {
    match name.char_indices().nth(LONGEST_NAME) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.to_owned(),
    }
}

/// The path from its package's folder on, without the folders of the machine that built it.
fn brief(file: &str) -> &str {
    let sources = ["/src/", "/tests/", "/examples/"].iter().filter_map(|it| file.rfind(it)).max();
    let package = sources.and_then(|sources| file[..sources].rfind('/'));
    package.map_or(file, |slash| &file[slash + 1..])
}
