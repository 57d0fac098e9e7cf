//! What is particular to a store in PostgreSQL.

mod failover;
mod hosts;
mod outages;
mod refusals;
mod sql;
mod tls;
