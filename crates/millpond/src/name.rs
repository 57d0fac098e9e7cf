//! What may name a pool or a limiter.

use crate::error::{Error, ErrorKind};

/// A name goes into thread names, logs and metric labels.
pub(crate) fn check_name(what: &str, name: &str) -> Result<(), Error> {
    let problem = if name.is_empty() {
        "the name is empty; give it one that says what it is for"
    } else if name.contains(char::is_control) {
        "the name has a control character; use printable ones"
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::Invalid, format!("{what} {name:?}: {problem}")))
}
