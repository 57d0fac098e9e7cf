//! The settings that a session begins with, which a server, a database or a role may have changed.
//!
//! Millpond's SQL is written for PostgreSQL's own defaults. Where a session has others, they are
//! replaced for one transaction at a time, because a pooler hands the session on to other clients.
//! `default_transaction_read_only` is obeyed: operators set it to fence off a database.

use std::collections::HashMap;
use std::time::Duration;

use tokio_postgres::{Client, SimpleQueryMessage};

/// Settings that change what a statement means or gives. Each has the value that our SQL expects,
/// and then any others that are as good.
const EXPECTED: &[(&str, &[&str])] = &[
    ("array_nulls", &["on"]),
    ("DateStyle", &["ISO, MDY", "ISO, DMY", "ISO, YMD"]),
    ("exit_on_error", &["off"]),
    ("extra_float_digits", &["1", "2", "3"]),
    ("IntervalStyle", &["postgres"]),
    ("standard_conforming_strings", &["on"]),
    ("TimeZone", &["UTC", "Etc/UTC", "GMT"]),
    // Only PostgreSQL 17 and later have it.
    ("transaction_timeout", &["0"]),
    ("transform_null_equals", &["off"]),
];

/// The other settings that are read.
const OTHERS: [&str; 6] = [
    "default_transaction_isolation",
    "idle_session_timeout",
    "lock_timeout",
    "search_path",
    "statement_timeout",
    "transaction_read_only",
];

/// Puts the built-in functions first, and leaves the rest of the path for the user's triggers.
const CATALOG_FIRST: &str = "SELECT pg_catalog.set_config('search_path',
    pg_catalog.concat('pg_catalog,', pg_catalog.current_setting('search_path')), true);";

pub(super) struct Defaults {
    pub(super) is_standby: bool,
    pub(super) is_read_only: bool,
    /// The server ends a session that is idle for this long.
    pub(super) idle_timeout: Option<Duration>,
    is_read_committed: bool,
    /// The shorter of the limits on a statement and on a wait for a lock.
    timeout: Option<Duration>,
    /// Statements that replace the other unusual settings until the transaction ends.
    corrections: String,
}

impl Defaults {
    /// It takes one round trip.
    pub(super) async fn read(client: &Client) -> Result<Self, tokio_postgres::Error> {
        let names: Vec<&str> = EXPECTED.iter().map(|&(name, _)| name).chain(OTHERS).collect();
        // This query must itself survive the defaults. It turns `statement_timeout` off, and so
        // reads the value that the setting will return to.
        let sql = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED;
             SET LOCAL statement_timeout = 0;
             SELECT name, CASE name WHEN 'statement_timeout' THEN reset_val ELSE setting END
             FROM pg_catalog.pg_settings WHERE name IN ('{}')
             UNION ALL SELECT 'in_recovery', pg_catalog.pg_is_in_recovery()::text;
             COMMIT",
            names.join("', '")
        );
        let messages: Vec<SimpleQueryMessage> = client.simple_query(&sql).await?;
        let settings = messages.iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => row.try_get(0).ok()?.zip(row.try_get(1).ok()?),
            _ => None,
        });
        Ok(Self::new(&settings.collect()))
    }

    fn new(settings: &HashMap<&str, &str>) -> Self {
        let is = |name: &str, value: &str| settings.get(name) == Some(&value);
        let duration = |name: &str| {
            let milliseconds: u64 = settings.get(name)?.parse().ok()?;
            (milliseconds > 0).then(|| Duration::from_millis(milliseconds))
        };
        let mut corrections = String::new();
        for (name, good) in EXPECTED {
            if settings.get(name).is_some_and(|value| !good.contains(value)) {
                corrections += &format!("SET LOCAL {name} = '{}';", good[0]);
            }
        }
        // `pg_catalog` is searched first, unless the path gives it a later place.
        let later_schemas = settings.get("search_path").and_then(|path| path.split_once(','));
        if later_schemas.is_some_and(|(_, later)| later.to_lowercase().contains("pg_catalog")) {
            corrections += CATALOG_FIRST;
        }
        Self {
            is_standby: is("in_recovery", "true"),
            is_read_only: is("transaction_read_only", "on"),
            idle_timeout: duration("idle_session_timeout"),
            is_read_committed: is("default_transaction_isolation", "read committed"),
            timeout: ["statement_timeout", "lock_timeout"].into_iter().filter_map(duration).min(),
            corrections,
        }
    }

    /// Whether a statement that may take `limit` can run under these settings as they are.
    pub(super) fn suit(&self, limit: Duration) -> bool {
        self.is_read_committed
            && self.corrections.is_empty()
            && self.timeout.is_none_or(|timeout| timeout >= limit)
    }

    /// Begins a transaction in which none of the defaults matters, and which keeps to `limit`.
    pub(super) fn begin(&self, limit: Duration) -> String {
        // To the server, 0 would mean no limit.
        let limit: u128 = limit.as_millis() + 1;
        format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED;
             SET LOCAL statement_timeout = {limit};
             SET LOCAL idle_in_transaction_session_timeout = {limit};
             SET LOCAL lock_timeout = 0;{}",
            self.corrections
        )
    }
}
