//! The program and its libraries, with their unwind tables. These are read from memory, since a
//! deploy or an upgrade may have replaced the files.

use std::ops::Range;
use std::sync::Arc;

use framehop::ExplicitModuleSectionInfo;
use gimli::{BaseAddresses, CfaRule, EhFrame, EhFrameHdr, LittleEndian, UnwindSection, X86_64};
use object::elf::{FileHeader64, PT_GNU_EH_FRAME, PT_LOAD};
use object::read::elf::{FileHeader, ProgramHeader};

use super::memory::{Mapping, Memory};

const PAGE: u64 = 4096;
const POINTER_BYTES: u8 = 8;

pub(super) struct Module {
    /// As `/proc/self/maps` has it.
    pub(super) path: String,
    pub(super) range: Range<u64>,
    /// What is added to an address in its file to give that in memory.
    pub(super) bias: u64,
    index: Section,
    tables: Section,
}

struct Section {
    address: u64,
    bytes: Arc<[u8]>,
}

/// A function that finds its caller through `rbp`.
pub(super) struct FramedFunction {
    pub(super) start: u64,
    /// How many registers it has pushed after `rbp`.
    pub(super) pushes: u64,
}

impl Module {
    /// `first` maps the start of its file.
    pub(super) fn load(memory: &Memory, first: &Mapping) -> Option<Self> {
        let (start, endian) = (first.range.start, object::LittleEndian);
        let page = memory.read(start..start + PAGE).ok()?;
        let headers = FileHeader64::parse(&*page).ok()?.program_headers(endian, &*page).ok()?;
        let spans = |kind| {
            let of_kind = headers.iter().filter(move |header| header.p_type(endian) == kind);
            of_kind.map(|it| it.p_vaddr(endian)..it.p_vaddr(endian) + it.p_memsz(endian))
        };
        let bias = start.checked_sub(spans(PT_LOAD).next()?.start / PAGE * PAGE)?;
        let loaded = |span: Range<u64>| span.start + bias..span.end + bias;
        let read = |span: Range<u64>| {
            Some(Section { address: span.start, bytes: memory.read(span).ok()?.into() })
        };

        let index = read(loaded(spans(PT_GNU_EH_FRAME).next()?))?;
        let bases = BaseAddresses::default().set_eh_frame_hdr(index.address);
        let header =
            EhFrameHdr::new(&index.bytes, LittleEndian).parse(&bases, POINTER_BYTES).ok()?;
        let address = header.eh_frame_ptr().direct().ok()?;
        // Nothing says where the tables end. The index leads to each entry, so more does no harm.
        let segment = spans(PT_LOAD).map(loaded).find(|segment| segment.contains(&address))?;
        let tables = read(address..segment.end)?;
        let range = start..spans(PT_LOAD).map(loaded).next_back()?.end;
        Some(Self { path: first.path.clone(), range, bias, index, tables })
    }

    pub(super) fn for_framehop(&self) -> framehop::Module<Arc<[u8]>> {
        let in_file = |section: &Section| {
            let start = section.address - self.bias;
            Some(start..start + section.bytes.len() as u64)
        };
        let sections = ExplicitModuleSectionInfo {
            base_svma: self.range.start - self.bias,
            eh_frame_svma: in_file(&self.tables),
            eh_frame: Some(Arc::clone(&self.tables.bytes)),
            eh_frame_hdr_svma: in_file(&self.index),
            eh_frame_hdr: Some(Arc::clone(&self.index.bytes)),
            ..ExplicitModuleSectionInfo::default()
        };
        framehop::Module::new(self.path.clone(), self.range.clone(), self.range.start, sections)
    }

    /// The function at `address`, if it is of that kind.
    pub(super) fn framed_function(&self, address: u64) -> Option<FramedFunction> {
        let bases = BaseAddresses::default()
            .set_eh_frame_hdr(self.index.address)
            .set_eh_frame(self.tables.address);
        let index = EhFrameHdr::new(&self.index.bytes, LittleEndian);
        let index = index.parse(&bases, POINTER_BYTES).ok()?;
        let tables = EhFrame::new(&self.tables.bytes, LittleEndian);
        let entry =
            index.table()?.fde_for_address(&tables, &bases, address, EhFrame::cie_from_offset);
        let (entry, mut context) = (entry.ok()?, gimli::UnwindContext::new());
        let row = entry.unwind_info_for_address(&tables, &bases, &mut context, address).ok()?;
        let is_framed =
            matches!(row.cfa(), CfaRule::RegisterAndOffset { register: X86_64::RBP, .. });
        let saved = row.registers().filter(|(it, _)| ![X86_64::RBP, X86_64::RA].contains(it));
        is_framed.then(|| FramedFunction {
            start: entry.initial_address(),
            pushes: saved.count() as u64,
        })
    }
}
