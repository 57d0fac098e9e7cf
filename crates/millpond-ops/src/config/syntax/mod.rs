//! From text in any format to one tree. Nothing after this knows which format it was.

mod json;
mod toml;
#[cfg(feature = "yaml")]
mod yaml;

use std::path::Path;

use super::limits;
use super::problem::{Problem, printable};
use crate::{Error, ErrorKind};

/// The syntax of a config document.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// TOML 1.1.
    Toml,
    /// YAML 1.2, with merge keys. It needs the feature `yaml`.
    Yaml,
    /// JSON.
    Json,
}

impl Format {
    /// The format that the extension names: `.toml`, `.yaml`, `.yml` or `.json`, in any case.
    pub fn of(path: &Path) -> Result<Self, Error> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("toml") => Ok(Self::Toml),
            Some("yaml" | "yml") => Ok(Self::Yaml),
            Some("json") => Ok(Self::Json),
            _ => Err(Error::new(
                ErrorKind::Config,
                format!(
                    "{}: the name does not tell the format; end it in .toml, .yaml, .yml or .json",
                    printable(&path.to_string_lossy())
                ),
            )),
        }
    }
}

/// A value. Its key decides what a scalar means, so `8` and `"8"` are the same.
#[derive(Clone, Debug)]
pub(super) enum Node {
    Null,
    Scalar(String),
    List(Vec<Node>),
    /// Duplicate keys are kept, for the reader to report.
    Table(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) key: String,
    pub(super) line: usize,
    pub(super) node: Node,
}

pub(super) fn parse(text: &str, format: Format) -> Result<Node, Problem> {
    if text.len() > limits::BYTES {
        return Err(Problem::whole(limits::too_large()));
    }
    let text = text.trim_start_matches('\u{feff}');
    let tree = match format {
        _ if text.trim().is_empty() => Ok(Node::Null),
        Format::Toml => toml::parse(text),
        #[cfg(feature = "yaml")]
        Format::Yaml => yaml::parse(text),
        #[cfg(not(feature = "yaml"))]
        Format::Yaml => Err(Problem::whole(
            "this build reads no YAML; turn on the feature `yaml` of millpond-ops",
        )),
        Format::Json => json::parse(text),
    };
    // Text pasted from a web page looks right, so the parser's own words would not help.
    tree.map_err(|mut problem| {
        let line = problem.line.and_then(|line| text.lines().nth(line.saturating_sub(1)));
        if line.is_some_and(|line| line.contains(['\u{a0}', '“', '”'])) {
            problem.message += "; the line has a no-break space or a curly quote, so retype it";
        }
        problem
    })
}

/// Where each line of a text ends.
struct Lines(Vec<usize>);

impl Lines {
    fn new(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(offset, _)| offset).collect())
    }

    /// The line, from 1, of the byte at `offset`.
    fn of(&self, offset: usize) -> usize {
        self.0.partition_point(|end| *end < offset) + 1
    }
}
