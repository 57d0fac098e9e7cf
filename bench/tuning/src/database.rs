//! An adaptive pool and fixed ones in front of a real PostgreSQL, whose queries change in cost twice.

use std::sync::Mutex;
use std::time::Duration;

use millpond::BoxError;
use postgres::{Client, NoTls};

use crate::callers::{self, label, sized};
use crate::postgres_server::Postgres;
use crate::score::mean;

const PHASE_SECONDS: usize = 20;
const RATE: f64 = 600.0;
const DEADLINE: Duration = Duration::from_millis(300);

const TABLES: &str =
    "CREATE TABLE orders AS SELECT n AS id, n % 1000 AS customer FROM generate_series(1, 100000) n;
    CREATE TABLE stock AS SELECT n AS id, 0 AS sold FROM generate_series(0, 1) n;
    VACUUM ANALYZE";
/// The query of each phase. `$1` is a customer.
const QUERIES: [(&str, &str); 3] = [
    ("A scan", "SELECT sum(id) FROM orders WHERE customer = $1"),
    ("A wait of 100 ms", "SELECT pg_sleep(0.1), $1::integer"),
    (
        "Two locked rows",
        "WITH sale AS (UPDATE stock SET sold = sold + 1 WHERE id = $1 % 2 RETURNING id)
         SELECT pg_sleep(0.008) FROM sale",
    ),
];

pub fn run() -> Result<(), BoxError> {
    let server = Postgres::start_with(&["max_connections=220"]);
    let phases: String = QUERIES.iter().map(|(name, _)| format!(" {name} |")).collect();
    println!("| Pool |{phases} All |\n|---|---|---|---|---|");
    for size in [None, Some(8), Some(24), Some(32), Some(48), Some(64), Some(128)] {
        let url: String = server.database();
        let mut setup = Client::connect(&url, NoTls)?;
        TABLES.split(';').try_for_each(|statement| setup.batch_execute(statement))?;

        let connections = Connections { url, idle: Mutex::new(Vec::new()) };
        let work = move |second: usize| {
            let (_, query) = QUERIES[(second / PHASE_SECONDS).min(QUERIES.len() - 1)];
            connections.run(query).inspect_err(|error| eprintln!("{error}")).is_ok()
        };
        let pool = sized(size, DEADLINE)?;
        let seconds = QUERIES.len() * PHASE_SECONDS;
        let good = callers::call(std::slice::from_ref(&pool), seconds, |_| RATE, work);
        let periods = good.chunks(PHASE_SECONDS).chain([&good[..]]);
        let cells: String =
            periods.map(|it| format!(" {:.0}/s |", mean(it.iter().copied()))).collect();
        println!("| {} |{cells}", label(size));
        for made in pool.snapshot().tuning.iter().flat_map(|tuning| &tuning.moves) {
            eprintln!("{} → {}: {}", made.from, made.to, made.evidence);
        }
    }
    Ok(())
}

/// They are opened as they are needed, so a pool pays for each one that it tries.
struct Connections {
    url: String,
    idle: Mutex<Vec<Client>>,
}

impl Connections {
    fn run(&self, query: &str) -> Result<(), postgres::Error> {
        let idle: Option<Client> = self.idle.lock().unwrap().pop();
        let mut client: Client = idle.map_or_else(|| Client::connect(&self.url, NoTls), Ok)?;
        client.query_typed(query, &[(&fastrand::i32(0..1000), postgres::types::Type::INT4)])?;
        self.idle.lock().unwrap().push(client);
        Ok(())
    }
}
