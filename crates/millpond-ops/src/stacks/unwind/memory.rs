//! This process's own memory, read through `/proc`, so that a bad address is only an error.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

/// One line of `/proc/self/maps`.
pub(super) struct Mapping {
    pub(super) range: Range<u64>,
    pub(super) is_code: bool,
    pub(super) file_offset: u64,
    /// It is empty for anonymous memory.
    pub(super) path: String,
}

pub(super) struct Memory {
    file: File,
    /// In order of address.
    pub(super) mappings: Vec<Mapping>,
}

impl Memory {
    pub(super) fn open() -> io::Result<Self> {
        let maps = fs::read("/proc/self/maps")?;
        let mappings = String::from_utf8_lossy(&maps).lines().filter_map(mapping).collect();
        Ok(Self { file: File::open("/proc/self/mem")?, mappings })
    }

    pub(super) fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; range.end.saturating_sub(range.start) as usize];
        self.file.read_exact_at(&mut bytes, range.start)?;
        Ok(bytes)
    }

    pub(super) fn mapping_at(&self, address: u64) -> Option<&Mapping> {
        let index = self.mappings.partition_point(|mapping| mapping.range.end <= address);
        self.mappings.get(index).filter(|mapping| mapping.range.contains(&address))
    }

    pub(super) fn is_code(&self, address: u64) -> bool {
        self.mapping_at(address).is_some_and(|mapping| mapping.is_code)
    }
}

/// The fields are the range, the permissions, the offset, the device, the inode and the path.
fn mapping(line: &str) -> Option<Mapping> {
    let hex = |word: &str| u64::from_str_radix(word, 16).ok();
    let mut fields = line.splitn(6, ' ');
    let (start, end) = fields.next()?.split_once('-')?;
    Some(Mapping {
        range: hex(start)?..hex(end)?,
        is_code: fields.next()?.contains('x'),
        file_offset: hex(fields.next()?)?,
        path: fields.nth(2).unwrap_or_default().trim_start().to_owned(),
    })
}
