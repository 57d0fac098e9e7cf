//! The password for a login: the one that was given, or else one from libpq's password file.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Options, in_home};

pub(in crate::postgres) enum Password {
    Given(Vec<u8>),
    /// It is read for each login, so that a password can be replaced while the program runs.
    InFile(PathBuf),
    Absent,
}

impl Password {
    pub(in crate::postgres) fn new(options: &Options) -> Self {
        if let Some(password) = options.bytes("password") {
            return Self::Given(password.to_vec());
        }
        options.path("passfile").or_else(|| in_home(".pgpass")).map_or(Self::Absent, Self::InFile)
    }

    /// The password for a host, port, database and user, or the reason why there is none.
    pub(in crate::postgres) fn find(&self, login: [&str; 4]) -> Result<Vec<u8>, String> {
        match self {
            Self::Given(password) => Ok(password.clone()),
            Self::InFile(file) => look_up(file, login).map_err(|problem| {
                format!("neither the URL nor PGPASSWORD gives one, and {file:?} {problem}")
            }),
            Self::Absent => Err("neither the URL nor PGPASSWORD gives one".to_owned()),
        }
    }
}

fn look_up(file: &Path, login: [&str; 4]) -> Result<Vec<u8>, String> {
    let unreadable = |error| format!("cannot be read: {error}");
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        if fs::metadata(file).map_err(unreadable)?.mode() & 0o077 != 0 {
            return Err("is ignored because others have access to it; run chmod 600".to_owned());
        }
    }
    let bytes: Vec<u8> = fs::read(file).map_err(unreadable)?;
    let mut lines = bytes.split(|&byte| byte == b'\n').filter(|line| !line.starts_with(b"#"));
    let password: Option<Vec<u8>> = lines.find_map(|line| password_in(line, login));
    password.filter(|password| !password.is_empty()).ok_or_else(|| "has none for it".to_owned())
}

/// Reads `host:port:database:user:password`, in which a bare `*` matches anything.
fn password_in(line: &[u8], login: [&str; 4]) -> Option<Vec<u8>> {
    let mut rest: &[u8] = line.strip_suffix(b"\r").unwrap_or(line);
    for wanted in login {
        let is_wildcard: bool = rest.starts_with(b"*:");
        if next_field(&mut rest) != wanted.as_bytes() && !is_wildcard {
            return None;
        }
    }
    (!rest.is_empty()).then(|| next_field(&mut rest))
}

/// Takes the text up to the next `:`. A backslash makes the character after it plain.
fn next_field(rest: &mut &[u8]) -> Vec<u8> {
    let mut field: Vec<u8> = Vec::new();
    while let Some(&byte) = rest.split_off_first() {
        match byte {
            b':' => break,
            b'\\' => field.push(rest.split_off_first().copied().unwrap_or(b'\\')),
            _ => field.push(byte),
        }
    }
    field
}
