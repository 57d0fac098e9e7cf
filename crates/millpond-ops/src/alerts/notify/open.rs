//! From a `[[notify]]` entry to a channel, as far as this build can.

#[cfg(feature = "http")]
pub(super) use super::web::open;
#[cfg(not(feature = "http"))]
use super::{channel::Channel, log::Log};
#[cfg(not(feature = "http"))]
use crate::config::{Receiver, Service};

/// The error starts with the key at fault.
#[cfg(not(feature = "http"))]
pub(super) fn open(to: &Receiver) -> Result<Box<dyn Channel>, String> {
    match to.kind {
        Service::Log => Ok(Box::new(Log)),
        _ => {
            Err("kind: this build sends no HTTP; turn on the feature `http` of millpond-ops".into())
        }
    }
}
