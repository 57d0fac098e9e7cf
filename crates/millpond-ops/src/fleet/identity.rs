//! Who an instance is: its `[fleet]` section, with the environment filled in.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;
use std::{env, fmt, process};

use crate::config::{FleetConfig, Given, printable};
use crate::{Error, ErrorKind, Registry};

/// The longest between reports, and the longest that a call may take.
pub(super) const LONGEST_PERIOD: Duration = Duration::from_secs(5);

/// One process in a fleet.
pub struct Identity {
    pub(super) config: FleetConfig,
    /// It is new with each start.
    pub(super) id: String,
    pub(super) instance: String,
    pub(super) labels: BTreeMap<String, String>,
    /// The name of its executable.
    pub(super) program: Option<String>,
    url: String,
}

impl Identity {
    /// From what the registry's config said at start.
    pub fn of(registry: &Registry) -> Result<Self, Error> {
        let config = registry.parts().fleet.config.clone().ok_or_else(|| {
            let message = "the config has no [fleet]; add one, with a `name` and a `url_env`";
            Error::new(ErrorKind::Config, message)
        })?;
        let instance = match &config.instance {
            Some(given) => printable(&read(given, "this instance's name")?),
            None => host_name()?,
        };
        let labels = config.labels.iter().map(|(label, given)| {
            Ok((label.clone(), printable(&read(given, &format!("the label {label}"))?)))
        });
        let executable = env::current_exe().unwrap_or_default();
        Ok(Self {
            // This is not `fastrand`, which a program may have seeded alike in every instance.
            id: format!("{:016x}", RandomState::new().hash_one(process::id())),
            instance,
            labels: labels.collect::<Result<_, Error>>()?,
            program: executable.file_name().map(|name| printable(&name.to_string_lossy())),
            url: read(&config.url, "the database's URL")?,
            config,
        })
    }

    /// The fleet's name.
    pub fn fleet(&self) -> &str {
        &self.config.name
    }

    /// The database's URL, perhaps with a password.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The longest that a call to the store may take. It is at most a third of the lease, so that a
    /// call that hangs leaves time for another.
    pub fn period(&self) -> Duration {
        LONGEST_PERIOD.min(self.config.lease / 3)
    }
}

fn read(given: &Given, what: &str) -> Result<String, Error> {
    let variable = match given {
        Given::Text(text) => return Ok(text.clone()),
        Given::Variable(variable) => variable,
    };
    let fault = match env::var(variable) {
        Ok(text) if text.trim().is_empty() => "is empty",
        Ok(text) => return Ok(text.trim().to_owned()),
        Err(env::VarError::NotPresent) => "is not set",
        Err(env::VarError::NotUnicode(_)) => "is not UTF-8",
    };
    let message = format!("[fleet] takes {what} from the environment's {variable}, which {fault}");
    Err(Error::new(ErrorKind::Config, message))
}

fn host_name() -> Result<String, Error> {
    hostname::get().map(|name| printable(&name.to_string_lossy())).map_err(|why| {
        let message = format!("the host's name is unknown ({why}); set `instance` in [fleet]");
        Error::new(ErrorKind::Io, message)
    })
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut identity = f.debug_struct("Identity");
        identity.field("fleet", &self.fleet()).field("instance", &self.instance);
        identity.finish_non_exhaustive()
    }
}
