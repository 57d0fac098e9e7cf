//! libpq's service files, which give a name to a set of options.

use std::path::PathBuf;
use std::{env, fs};

use super::{in_home, invalid, known};
use crate::Error;

/// Where Debian's libpq looks for the system's file. Each build has a folder of its own.
const SYSTEM_FOLDER: &str = "/etc/postgresql-common";

pub(super) struct Service {
    /// Names the service and its file in a message.
    pub(super) origin: String,
    pub(super) settings: Vec<(&'static str, Vec<u8>)>,
}

/// Looks in the user's file, and then in the system's.
pub(super) fn find(name: &str) -> Result<Service, Error> {
    // A file that a variable names must exist.
    let own: Option<PathBuf> = env::var_os("PGSERVICEFILE")
        .map(PathBuf::from)
        .or_else(|| in_home(".pg_service.conf").filter(|file| file.exists()));
    let folder: PathBuf = env::var_os("PGSYSCONFDIR").unwrap_or(SYSTEM_FOLDER.into()).into();
    let system: Option<PathBuf> = Some(folder.join("pg_service.conf")).filter(|file| file.exists());

    for file in own.into_iter().chain(system) {
        let bytes: Vec<u8> = fs::read(&file)
            .map_err(|error| invalid(format!("cannot read the service file {file:?}: {error}")))?;
        let mut lines = (1..).zip(bytes.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii));
        let heading = format!("[{name}]");
        if !lines.any(|(_, line)| line.starts_with(heading.as_bytes())) {
            continue;
        }
        let origin = format!("the service {name:?} in {file:?}");
        // The line itself is left out, since it may hold a password.
        let wrong = |number: u32| {
            invalid(format!("cannot use {origin}: line {number} does not set a connection option"))
        };
        let settings = lines
            .take_while(|(_, line)| !line.starts_with(b"["))
            .filter(|(_, line)| !line.is_empty() && !line.starts_with(b"#"))
            .map(|(number, line)| setting(line).ok_or_else(|| wrong(number)))
            .collect::<Result<_, _>>()?;
        return Ok(Service { origin, settings });
    }
    Err(invalid(format!(
        "no service file defines the service {name:?}; set PGSERVICEFILE to the one that does"
    )))
}

fn setting(line: &[u8]) -> Option<(&'static str, Vec<u8>)> {
    let equals: usize = line.iter().position(|&byte| byte == b'=')?;
    let key = known(str::from_utf8(&line[..equals]).ok()?).filter(|&key| key != "service")?;
    Some((key, line[equals + 1..].to_vec()))
}
