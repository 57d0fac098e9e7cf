//! A config document that has been read and found valid.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use super::{
    Bound, FileSource, FleetConfig, Format, Key, NotifyConfig, Resource, Source, Tunings, Value,
    Values,
};
use super::{check, problem, read, suggest, syntax};
use crate::{Error, ErrorKind};

/// A valid config document. Two are equal if they say the same, whatever their format or layout.
///
/// ```
/// use millpond_ops::{Config, Format};
///
/// let config = Config::parse("[pools.render]\nthreads = 4", Format::Toml, "millpond.toml")?;
/// assert!(config.pools().eq(["render"]));
///
/// let error = Config::parse("pools:\n  render:\n    corePoolSize: 4", Format::Yaml, "app.yaml");
/// assert_eq!(
///     error.unwrap_err().to_string(),
///     "app.yaml:3: pools.render.corePoolSize: unknown key; Millpond calls this `core_threads`",
/// );
/// # Ok::<(), millpond_ops::Error>(())
/// ```
///
/// # Syntax
///
/// - Text is UTF-8; a BOM and CRLF are accepted. A top-level `$schema` is ignored.
/// - YAML may use anchors and merges, which expand to at most 1 MiB, but not custom tags or a
///   second document.
/// - Words take any case and separator: `CallerRuns` is `caller-runs`.
/// - A flag is `true`, `false`, `yes`, `no`, `on` or `off`. A count may be quoted, a timeout may be
///   null, and `wait 500ms` may be written `{ wait = "500ms" }`. `10 MB` is 10,000,000 bytes.
/// - In `bounds`, `unbounded` and `none` are above every amount.
/// - A `serial` pool ignores the thread counts in `defaults`.
///
/// An error suggests Millpond's key for Java's, Spring's and DynamicTp's spellings. It never
/// repeats a value that it cannot read, which might be a secret.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    /// For pools only.
    pub(crate) defaults: Values,
    /// `[defaults.alerts]`.
    pub(crate) alerts: Tunings,
    /// Pools and limiters share one namespace.
    pub(crate) sections: BTreeMap<String, Section>,
    /// `[jobs.NAME.alerts]`.
    pub(crate) jobs: BTreeMap<String, Tunings>,
    pub(crate) admin: Option<AdminConfig>,
    /// As written, so perhaps relative.
    pub(crate) history_file: Option<PathBuf>,
    pub(crate) incidents: IncidentsConfig,
    pub(crate) notify: Vec<NotifyConfig>,
    pub(crate) fleet: Option<FleetConfig>,
}

/// What the document says of one pool or limiter.
#[derive(Clone, Debug, Default)]
pub(crate) struct Section {
    pub(crate) resource: Resource,
    /// Where it starts. Moving a section does not make it another.
    pub(crate) line: Option<usize>,
    pub(crate) values: Values,
    pub(crate) bounds: BTreeMap<Key, Bound>,
    pub(crate) alerts: Tunings,
    pub(crate) critical: bool,
    pub(crate) serial: bool,
    pub(crate) stack_size: Option<usize>,
}

impl PartialEq for Section {
    fn eq(&self, other: &Self) -> bool {
        let Self { resource, line: _, values, bounds, alerts, critical, serial, stack_size } = self;
        (resource, values, bounds) == (&other.resource, &other.values, &other.bounds)
            && *alerts == other.alerts
            && (critical, serial, stack_size) == (&other.critical, &other.serial, &other.stack_size)
    }
}

impl Section {
    /// Every key, as the document alone would have it.
    pub(super) fn over(&self, defaults: &Values) -> Values {
        let mut given = Values::new();
        if self.resource == Resource::Pool {
            given.clone_from(defaults);
        }
        if self.serial {
            given.remove(&Key::CoreThreads);
            given.insert(Key::MaxThreads, Value::Count(1));
        }
        given.extend(&self.values);
        super::complete(self.resource, &given)
    }
}

/// The `[incidents]` section.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct IncidentsConfig {
    /// As written, so perhaps relative.
    pub(crate) dir: Option<PathBuf>,
    pub(crate) keep: usize,
}

impl Default for IncidentsConfig {
    fn default() -> Self {
        Self { dir: None, keep: 30 }
    }
}

/// The `[admin]` section.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AdminConfig {
    pub(crate) listen: SocketAddr,
    pub(crate) token_env: Option<String>,
    pub(crate) read_token_env: Option<String>,
    /// Further `Host` names to accept, in lower case.
    pub(crate) hosts: Vec<String>,
}

impl Default for AdminConfig {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 7878).into(),
            token_env: None,
            read_token_env: None,
            hosts: Vec::new(),
        }
    }
}

impl Config {
    /// Reads and validates a whole document. `origin` names it in messages.
    ///
    /// The error lists up to 20 problems, a line each: `origin:line: key: what; suggestion`.
    pub fn parse(text: &str, format: Format, origin: &str) -> Result<Self, Error> {
        syntax::parse(text, format)
            .map_err(|problem| vec![problem])
            .and_then(|tree| read::document(&tree))
            .map_err(|problems| problem::report(origin, problems))
    }

    /// Reads and validates a file, in the format that its extension names.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let mut file = FileSource::new(path.as_ref())?;
        let name = file.name();
        let text =
            file.fetch().map_err(|why| Error::new(ErrorKind::Source, format!("{name}: {why}")))?;
        Self::parse(&text, file.format(), &name)
    }

    /// What is valid but probably not meant, such as a `max_threads` that cannot be reached.
    ///
    /// An unbounded queue is a warning too, as is a `critical` pool that discards tasks.
    pub fn warnings(&self) -> Vec<String> {
        let of_pools = self
            .of(Resource::Pool)
            .flat_map(|(name, pool)| check::lint(name, &pool.over(&self.defaults), pool.critical));
        let budgets = self.fleet.iter().flat_map(|fleet| fleet.budgets.keys());
        let strays = budgets.filter(|name| !self.sections.contains_key(*name)).map(|name| {
            let closest = suggest::closest(name, self.limiters());
            let hint = closest.map(|it| format!("; did you mean {it:?}?")).unwrap_or_default();
            format!(
                "the budget {name:?} needs a limiter of that name, from code or the config{hint}"
            )
        });
        let has_only_keep =
            self.incidents.dir.is_none() && self.incidents != IncidentsConfig::default();
        let unrecorded = has_only_keep.then(|| {
            "[incidents] records nothing without `dir`, unless code names a folder".to_owned()
        });
        of_pools.chain(strays).chain(unrecorded).collect()
    }

    /// The names of its pools, sorted.
    pub fn pools(&self) -> impl Iterator<Item = &str> {
        self.of(Resource::Pool).map(|(name, _)| name)
    }

    /// The names of its limiters, sorted.
    pub fn limiters(&self) -> impl Iterator<Item = &str> {
        self.of(Resource::Limiter).map(|(name, _)| name)
    }

    /// The JSON Schema of a document, for editors.
    pub fn schema() -> &'static str {
        include_str!("../../config.schema.json")
    }

    fn of(&self, resource: Resource) -> impl Iterator<Item = (&str, &Section)> {
        let sections = self.sections.iter().map(|(name, section)| (name.as_str(), section));
        sections.filter(move |(_, section)| section.resource == resource)
    }
}
