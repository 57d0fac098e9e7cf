//! What is particular to a store in PostgreSQL.

pub(crate) mod defaults;
mod failover;
mod hosts;
mod logins;
mod outages;
mod psql;
mod refusals;
mod rotation;
mod sql;
mod tls;
