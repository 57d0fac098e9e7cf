//! Four processes of forty threads query one database, under a budget of eighty.
//!
//! ```sh
//! cargo run --release -p millpond-store --all-features --example fleet_budget -- postgres://USER@localhost/DB
//! ```
//!
//! Each query says when it began and ended by the server's clock, so the peak is exact.

use std::io::{self, BufRead, BufReader};
use std::process::{self, Command, ExitCode, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs, future, thread};

use millpond::{BoxError, Limiter};
use millpond_ops::Registry;
use millpond_store::Fleet;
use tokio::runtime::{Builder, Handle};
use tokio_postgres::{Client, Config, NoTls};

const INSTANCES: usize = 4;
const THREADS: usize = 40;
const BUDGET: i32 = 80;
const LENGTH: Duration = Duration::from_secs(12);

fn main() -> ExitCode {
    let outcome = match (env::var_os("FLEET_BUDGET_CONFIG"), env::args().nth(1)) {
        (Some(config), _) => Registry::from_file(config).map_err(Into::into).and_then(instance),
        (None, Some(url)) => conduct(&url),
        (None, None) => Err("give the URL of a PostgreSQL database".into()),
    };
    outcome.map(|()| ExitCode::SUCCESS).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

fn conduct(url: &str) -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let (config, fleet) =
        (folder.path().join("millpond.toml"), format!("example-{}", process::id()));
    let text = format!(
        "[pools.queries]\nthreads = {THREADS}\n[limiters.db]\nconcurrency = {THREADS}\n\
         [fleet]\nname = \"{fleet}\"\ninstance_env = \"INSTANCE\"\nbudgets = {{ db = {BUDGET} }}\n"
    );
    fs::write(&config, text)?;
    println!(
        "{INSTANCES} instances of {THREADS} threads join, one a second, under a budget of {BUDGET}"
    );

    let mut runs = Vec::new();
    for second in 0..LENGTH.as_secs() {
        if runs.len() < INSTANCES {
            let mut command = Command::new(env::current_exe()?);
            command.env("FLEET_BUDGET_CONFIG", &config).env("MILLPOND_FLEET_URL", url);
            command.env("INSTANCE", format!("instance-{}", runs.len() + 1));
            runs.push(thread::spawn(move || steps_of(&mut command)));
        }
        thread::sleep(Duration::from_secs(1));
        if runs.iter().any(thread::JoinHandle::is_finished) {
            break;
        }
        // The first instance may not have made the fleet yet.
        let Ok(status) = Fleet::open(url, &fleet).and_then(|fleet| fleet.status()) else {
            continue;
        };
        let shares = status.budgets.iter().flat_map(|budget| &budget.shares);
        println!(
            "{:>3} s  shares {:?}",
            second + 1,
            Vec::from_iter(shares.map(|share| share.permits))
        );
    }

    let mut steps = Vec::new();
    for run in runs {
        steps.extend(run.join().map_err(|_| "a reader panicked")??);
    }
    steps.sort_unstable();
    let running = steps.iter().scan(0, |running, (_, step)| {
        *running += step;
        Some(*running)
    });
    let peak = running.max().unwrap_or(0);
    println!("the database ran {} queries\npeak {peak} of {BUDGET}", steps.len() / 2);
    if peak > BUDGET { Err("the budget was exceeded".into()) } else { Ok(()) }
}

/// Runs one instance, and gives the times at which its queries began (+1) and ended (-1).
fn steps_of(command: &mut Command) -> Result<Vec<(i64, i32)>, BoxError> {
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    let mut steps = Vec::new();
    for line in BufReader::new(child.stdout.take().ok_or("no output")?).lines() {
        for (time, step) in line?.split(' ').zip([1, -1]) {
            steps.push((time.parse()?, step));
        }
    }
    if child.wait()?.success() { Ok(steps) } else { Err("an instance failed".into()) }
}

fn instance(registry: Registry) -> Result<(), BoxError> {
    Fleet::join(&registry)?;

    let (pool, database) =
        (registry.pool("queries")?, Arc::new(Database::new(registry.limiter("db")?)?));
    let start = Instant::now();
    let keep_asking = |_| {
        let database = Arc::clone(&database);
        pool.submit(move || {
            while start.elapsed() < LENGTH {
                println!("{}", database.query()?);
            }
            Ok::<(), BoxError>(())
        })
    };
    let handles = (0..THREADS).map(keep_asking).collect::<Result<Vec<_>, _>>()?;
    handles.into_iter().try_for_each(|handle| handle.join()?)
}

/// Connections that follow the share, since a default server takes only a hundred.
struct Database {
    limiter: Limiter,
    config: Config,
    runtime: Handle,
    idle: Mutex<Vec<Client>>,
    open: AtomicUsize,
}

impl Database {
    fn new(limiter: Limiter) -> Result<Self, BoxError> {
        // That parameter is Millpond's, and the driver does not know it.
        let url =
            env::var("MILLPOND_FLEET_URL")?.replace("pgbouncer=true", "application_name=example");
        let driver = Builder::new_current_thread().enable_all().build()?;
        let runtime = driver.handle().clone();
        thread::spawn(move || driver.block_on(future::pending::<()>()));
        Ok(Self { limiter, config: url.parse()?, runtime, idle: Mutex::default(), open: 0.into() })
    }

    /// Gives the microseconds at which it began and ended.
    fn query(&self) -> Result<String, BoxError> {
        const SQL: &str = "SELECT (extract(epoch FROM statement_timestamp()) * 1e6)::bigint
            || ' ' || (extract(epoch FROM clock_timestamp()) * 1e6)::bigint FROM pg_sleep(0.2)";

        let _permit = self.limiter.acquire().join()?;
        let idle = self.idle.lock().unwrap().pop();
        let client = idle.map_or_else(|| self.connect(), Ok)?;
        let row = self.runtime.block_on(client.query_typed_one(SQL, &[]))?;
        let share = self.limiter.snapshot().share.unwrap_or(THREADS);
        if self
            .open
            .fetch_update(Relaxed, Relaxed, |open| (open > share).then(|| open - 1))
            .is_err()
        {
            self.idle.lock().unwrap().push(client);
        }
        Ok(row.try_get(0)?)
    }

    fn connect(&self) -> io::Result<Client> {
        let connected = self.runtime.block_on(self.config.connect(NoTls));
        let (client, socket) = connected.map_err(|error| io::Error::other(format!("{error:?}")))?;
        self.runtime.spawn(socket);
        self.open.fetch_add(1, Relaxed);
        Ok(client)
    }
}
