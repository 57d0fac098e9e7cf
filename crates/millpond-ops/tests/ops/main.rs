//! The integration tests of `millpond-ops`.

mod admin;
mod alerts;
mod changes;
mod config;
mod diagnosis;
mod export;
mod fuzz;
mod inside;
mod jobs;
mod load;
mod notify;
mod overload;
mod pairs;
mod registry;
mod sizing;
mod support;
mod tuning;
