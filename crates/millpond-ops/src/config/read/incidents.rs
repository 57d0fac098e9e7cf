//! `[incidents]`.

use std::path::PathBuf;

use super::admin::path;
use super::{Field, Reader};
use crate::config::suggest::{among, fold};
use crate::config::{Config, number};

const MOST_KEPT: usize = 1000;

pub(super) fn incidents(reader: &mut Reader, table: &Field<'_>, config: &mut Config) {
    for field in reader.table(table) {
        let incidents = &mut config.incidents;
        match field.key {
            "dir" => incidents.dir = reader.optional(&field, folder),
            "keep" => incidents.keep = reader.optional(&field, files).unwrap_or(incidents.keep),
            _ => reader.unknown(&field, advice),
        }
    }
}

fn folder(text: &str) -> Result<PathBuf, String> {
    if text == "~" || text.starts_with("~/") {
        return Err("`~` is not expanded; write the whole path".into());
    }
    path(text)
}

fn files(text: &str) -> Result<usize, String> {
    let files = number::count(text).ok().filter(|files| (1..=MOST_KEPT).contains(files));
    files.ok_or_else(|| format!("expected a number of files from 1 to {MOST_KEPT}"))
}

fn advice(key: &str) -> String {
    match fold(key).as_str() {
        "directory" | "folder" | "path" | "file" => "unknown key; Millpond calls this `dir`".into(),
        _ => among(key, &["dir", "keep"]),
    }
}
