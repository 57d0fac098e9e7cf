//! The columns that hold JSON.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, ErrorKind};

pub(super) fn to_json(value: &impl Serialize) -> Result<String, Error> {
    serde_json::to_string(value).map_err(|error| Error::new(ErrorKind::Other, error.to_string()))
}

pub(super) fn from_json<T: DeserializeOwned>(json: &str) -> Result<T, Error> {
    serde_json::from_str(json).map_err(|error| {
        let message =
            format!("the fleet's tables hold a row that this version cannot read: {error}");
        Error::new(ErrorKind::Unreadable, message)
    })
}
