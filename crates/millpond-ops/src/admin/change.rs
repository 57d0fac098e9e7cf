//! Reads a [`Change`] from the body of a request.

use std::fmt;
use std::time::Duration;

use axum::body::Body;
use serde::de::{Error as _, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;

use super::refusal::Refusal;
use crate::{Change, parse_duration};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verb {
    Set,
    Rollback,
    Pause,
    Resume,
}

/// The fields of every verb. The registry refuses those that make no sense together.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    set: Option<Edits>,
    unset: Option<Vec<String>>,
    to: Option<u64>,
    author: Option<String>,
    reason: Option<String>,
    if_revision: Option<u64>,
    guard: Option<Json>,
    expires_after: Option<Json>,
    #[serde(default)]
    dry_run: bool,
}

pub(super) async fn read(verb: Verb, name: String, body: Body) -> Result<Change, Refusal> {
    let fields: Fields = super::body::read(body).await?;
    if fields.to.is_some() && verb != Verb::Rollback {
        return Err(Refusal::invalid("only a rollback takes `to`"));
    }
    let mut change = match verb {
        Verb::Set => Change::to(name),
        Verb::Rollback => Change::rollback(name, fields.to),
        Verb::Pause => Change::pause(name),
        Verb::Resume => Change::resume(name),
    };
    for (key, value) in fields.set.unwrap_or_default().0 {
        let value = as_typed(&key, value)?;
        change = change.set(key, value);
    }
    Ok(Change {
        author: fields.author,
        reason: fields.reason,
        revision: fields.if_revision,
        guard: fields.guard.map(|value| duration("guard", value)).transpose()?,
        life: fields.expires_after.map(|value| duration("expires_after", value)).transpose()?,
        dry_run: fields.dry_run,
        ..fields.unset.into_iter().flatten().fold(change, Change::unset)
    })
}

fn as_typed(key: &str, value: Json) -> Result<String, Refusal> {
    let problem = match value {
        Json::String(text) => return Ok(text),
        Json::Number(_) | Json::Bool(_) => return Ok(value.to_string()),
        Json::Null => "cannot be null; to end its override, list it in `unset`",
        Json::Array(_) | Json::Object(_) => "takes a string, a number or a boolean",
    };
    Err(Refusal::invalid(format!("{key:?} {problem}")))
}

fn duration(key: &str, value: Json) -> Result<Duration, Refusal> {
    parse_duration(&as_typed(key, value)?)
        .map_err(|why| Refusal::invalid(format!("{key}: {why}")).in_field(key))
}

/// The entries of `set`. A map would let the last of two equal keys win in silence.
#[derive(Default)]
struct Edits(Vec<(String, Json)>);

impl<'de> Deserialize<'de> for Edits {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Edits {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"settings such as {"max_threads": 32}"#)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        /// Several times the keys that there are.
        const MOST: usize = 64;

        while let Some((key, value)) = map.next_entry::<String, Json>()? {
            if self.0.iter().any(|(earlier, _)| *earlier == key) {
                return Err(A::Error::custom(format_args!("{key:?} is set twice")));
            } else if self.0.len() == MOST {
                return Err(A::Error::custom(format_args!("more than {MOST} keys are set")));
            }
            self.0.push((key, value));
        }
        Ok(self)
    }
}
