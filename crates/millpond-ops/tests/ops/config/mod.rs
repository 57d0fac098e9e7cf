//! Reading, checking and fetching config documents.

mod consul;
mod documents;
mod proxies;
mod reference;
mod sources;

use millpond_ops::{Config, Format};

#[track_caller]
fn parse(text: &str, format: Format) -> Config {
    Config::parse(text, format, "c").unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn refusal(text: &str, format: Format) -> String {
    Config::parse(text, format, "c").unwrap_err().to_string()
}
