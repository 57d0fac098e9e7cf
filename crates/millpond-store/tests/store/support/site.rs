//! A place for a store, and a way into it behind the product's back.

use std::path::PathBuf;

use millpond_store::{JobId, Jobs};
use rusqlite::types::Value;
use tempfile::TempDir;

#[cfg(feature = "postgres")]
use super::{pgbouncer::PgBouncer, postgres};

pub(crate) enum Site {
    File(TempDir),
    #[cfg(feature = "postgres")]
    Server {
        url: String,
        direct: String,
    },
}

impl Site {
    pub(crate) fn sqlite() -> Self {
        Self::File(tempfile::tempdir().unwrap())
    }

    #[cfg(feature = "postgres")]
    pub(crate) fn postgres() -> Self {
        Self::at(postgres::Postgres::shared().database())
    }

    #[cfg(feature = "postgres")]
    pub(crate) fn pgbouncer() -> Self {
        let direct = postgres::Postgres::shared().database();
        Self::Server { url: PgBouncer::shared().url(&direct), direct }
    }

    #[cfg(feature = "postgres")]
    pub(crate) fn at(url: String) -> Self {
        Self::Server { direct: url.clone(), url }
    }

    pub(crate) fn location(&self) -> String {
        match self {
            Self::File(folder) => folder.path().join("jobs.db").to_str().unwrap().to_owned(),
            #[cfg(feature = "postgres")]
            Self::Server { url, .. } => url.clone(),
        }
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.location().into()
    }

    /// Each call has connections of its own, as another process would.
    pub(crate) fn open(&self) -> Jobs {
        Jobs::open(self.location()).unwrap()
    }

    /// Runs one statement, in which `JOBS` and `SCHEDULES` are those tables, and gives its number or nothing.
    pub(crate) fn sql(&self, statement: &str) -> String {
        match self {
            Self::File(_) => {
                let db = rusqlite::Connection::open(self.path()).unwrap();
                db.busy_timeout(super::PATIENCE).unwrap();
                let statement = statement
                    .replace("JOBS", "millpond_jobs")
                    .replace("SCHEDULES", "millpond_schedules");
                match db.query_row(&statement, [], |row| row.get(0)) {
                    Ok(Value::Integer(number)) => number.to_string(),
                    Err(rusqlite::Error::QueryReturnedNoRows) => String::new(),
                    other => panic!("{statement}: {other:?}"),
                }
            }
            #[cfg(feature = "postgres")]
            Self::Server { direct, .. } => postgres::sql(
                direct,
                &statement
                    .replace("JOBS", "millpond.jobs")
                    .replace("SCHEDULES", "millpond.schedules"),
            ),
        }
    }

    /// Moves a time in every job `hours` into the past.
    pub(crate) fn age(&self, column: &str, hours: u32) {
        // It locks rows in the order that workers do, so that they cannot deadlock.
        let lock = if matches!(self, Self::File(_)) { "" } else { "ORDER BY id FOR UPDATE" };
        self.sql(&format!(
            "UPDATE JOBS SET {column} = {column} - {}
             WHERE id IN (SELECT id FROM JOBS WHERE {column} IS NOT NULL {lock})",
            self.hours(hours)
        ));
    }

    /// Moves a time in every schedule `hours` into the past.
    pub(crate) fn age_schedules(&self, column: &str, hours: u32) {
        self.sql(&format!("UPDATE SCHEDULES SET {column} = {column} - {}", self.hours(hours)));
    }

    fn hours(&self, hours: u32) -> String {
        match self {
            Self::File(_) => format!("{hours} * 3600000"),
            #[cfg(feature = "postgres")]
            Self::Server { .. } => format!("interval '{hours} h'"),
        }
    }

    pub(crate) fn end_leases(&self) {
        self.age("lease_until", 2);
    }

    /// As `end_leases`, once a server has done the last request of a process that was killed.
    pub(crate) fn end_dead_leases(&self) {
        if !matches!(self, Self::File(_)) {
            let busy = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
                        AND state = 'active' AND query LIKE 'SELECT * FROM millpond._exchange%'";
            super::until(|| self.sql(busy) == "0");
        }
        self.end_leases();
    }

    /// Waits until the worker that holds a job has polled twice, so it has acted on the first.
    pub(crate) fn wait_for_renewal(&self, id: JobId) {
        let lease = || self.sql(&format!("SELECT lease_until FROM JOBS WHERE id = {id}"));
        for _ in 0..2 {
            let before = lease();
            super::until(|| lease() != before);
        }
    }

    /// How many leases have more than `minutes` left.
    pub(crate) fn leases_beyond(&self, minutes: u32) -> usize {
        let then = match self {
            Self::File(_) => format!("1000 * (unixepoch() + 60 * {minutes})"),
            #[cfg(feature = "postgres")]
            Self::Server { .. } => format!("now() + interval '{minutes} min'"),
        };
        self.sql(&format!("SELECT count(*) FROM JOBS WHERE lease_until > {then}")).parse().unwrap()
    }
}

/// Makes three tests of each function that takes a `&Site`: SQLite, PostgreSQL and PgBouncer.
macro_rules! on_every_store {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use $crate::support::site::Site;

            #[test]
            fn sqlite() {
                super::$test(&Site::sqlite());
            }

            #[cfg(feature = "postgres")]
            #[test]
            #[ignore = "needs PostgreSQL"]
            fn postgres() {
                super::$test(&Site::postgres());
            }

            #[cfg(feature = "postgres")]
            #[test]
            #[ignore = "needs PostgreSQL and PgBouncer"]
            fn pgbouncer() {
                super::$test(&Site::pgbouncer());
            }
        }
    )*};
}
pub(crate) use on_every_store;
