//! A small order service, as a program that uses Millpond would write it.
//!
//! Each sort of work has a pool of its own, so trouble in one leaves the others alone. The config
//! file sizes them. The code only names them, and gives each task a kind.

mod database;
mod passwords;
mod receipts;
mod search;

use std::fs::File;
use std::io::{Seek, Write};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use millpond::{BoxError, Error, Handle, Pool, Repeat, Submitter};
use millpond_ops::{CloseReport, Registry};
use millpond_store::{Jobs, Worker};

pub(super) use database::{CUSTOMERS, Database, Order, Store};
pub(super) use passwords::{PASSWORD, Passwords};
use receipts::SendReceipt;
pub(super) use search::Cost;
use search::Search;

pub(super) const ORDERS: &str = "orders";
pub(super) const LOGINS: &str = "logins";
pub(super) const EXPORTS: &str = "exports";
pub(super) const SEARCH: &str = "search";
pub(super) const FIXED_SEARCH: &str = "search-fixed";
pub(super) const DATABASE: &str = "orders-db";
const HOUSEKEEPING: &str = "housekeeping";
const RECEIPTS: &str = "receipts";
pub(super) const JOBS_FILE: &str = "jobs.db";

pub(super) const ORDER_THREADS: usize = 8;
/// Each customer buys from one shop, and the shops are the pool's tenants.
const SHOPS: u32 = 20;
const KEEP_RECEIPTS: Duration = Duration::from_secs(60);
const SWEEP_EVERY: Duration = Duration::from_secs(2);
/// At shutdown, how long accepted tasks get to finish, and then how long those left get to stop.
pub(super) const GRACE: Duration = Duration::from_secs(2);
const FORCE: Duration = Duration::from_secs(1);

/// The config file that it starts with.
pub(super) fn config(cpus: usize) -> String {
    let login_threads = cpus + 1;
    format!(
        r#"# Save this file, and the running demo follows it.

# Sooner than usual, because the demo's faults are short.
[defaults.alerts]
falling_behind = {{ hold = "10s" }}
wait_near_timeout = {{ hold = "5s" }}
timeouts = {{ hold = "5s" }}
rejections = {{ hold = "5s" }}

# These threads mostly wait for the database, so their number does not depend on the CPUs.
[pools.{ORDERS}]
threads = {ORDER_THREADS}
queue_capacity = 400
queue_timeout = "5s"
bounds = {{ max_threads = [1, 64] }}

# Hashing only computes: a thread for each CPU, and one more.
[pools.{LOGINS}]
threads = {login_threads}
queue_capacity = 200
queue_timeout = "5s"

[pools.{EXPORTS}]
threads = 2
queue_capacity = 20

# No one size suits the search server all day, so this pool finds its own.
[pools.{SEARCH}]
growth = "adaptive"
core_threads = 2
max_threads = 200
deadline = "1s"

# For comparison, the same searches at the size that suits the server's usual queries.
[pools.{FIXED_SEARCH}]
threads = 12
deadline = "1s"

# Receipts are durable jobs. They wait in a file, and come here as threads are free.
[pools.{RECEIPTS}]
threads = 4

[pools.{HOUSEKEEPING}]
serial = true

# The database's connections, which all of the pools share.
[limiters.{DATABASE}]
concurrency = 24
bounds = {{ concurrency = [1, 100] }}
"#
    )
}

#[derive(Debug)]
pub(super) struct Service {
    registry: Registry,
    orders: Pool,
    logins: Pool,
    exports: Pool,
    jobs: Jobs,
    worker: Worker,
    passwords: Arc<Passwords>,
    pub(super) database: Arc<Database>,
    pub(super) search: Search,
    /// One export writes it at a time.
    pub(super) report: Arc<Mutex<File>>,
}

impl Service {
    pub(super) fn start(
        registry: &Registry,
        store: Store,
        passwords: Passwords,
        folder: &Path,
    ) -> Result<Self, BoxError> {
        let database = Arc::new(Database::new(store, registry.limiter(DATABASE)?));

        // Dropping the handle leaves the sweep running, until its pool shuts down.
        let swept = Arc::clone(&database);
        registry
            .pool(HOUSEKEEPING)?
            .task("sweep")
            .repeat(Repeat::fixed_rate(SWEEP_EVERY), move || {
                swept.call(Store::sweep).map(ControlFlow::Continue)
            })?;

        let jobs = Jobs::open(folder.join(JOBS_FILE))?;
        registry.watch_jobs(RECEIPTS, jobs.clone())?;
        let worker = jobs.worker(&registry.pool(RECEIPTS)?).handle(receipts::send);

        Ok(Self {
            worker: worker.keep_finished(KEEP_RECEIPTS).start()?,
            jobs,
            registry: registry.clone(),
            orders: registry.pool(ORDERS)?,
            logins: registry.pool(LOGINS)?,
            exports: registry.pool(EXPORTS)?,
            passwords: Arc::new(passwords),
            database,
            search: Search::new([registry.pool(SEARCH)?, registry.pool(FIXED_SEARCH)?]),
            report: Arc::new(Mutex::new(File::create(folder.join("report.csv"))?)),
        })
    }

    /// Dropping the handle cancels the task, as when a web server's client hangs up.
    pub(super) fn place_order(&self, customer: u32, cents: u32) -> Handle<i64> {
        let (database, jobs) = (Arc::clone(&self.database), self.jobs.clone());
        self.order_task("place-order", customer).run_fallible(move || -> Result<i64, BoxError> {
            let order = database.call(|store| store.place(customer, cents))?;
            jobs.enqueue(&SendReceipt { order })?;
            Ok(order)
        })
    }

    pub(super) fn list_orders(&self, customer: u32) -> Handle<Vec<Order>> {
        let database = Arc::clone(&self.database);
        let task = self.order_task("list-orders", customer);
        task.run_fallible(move || database.call(|store| store.orders_of(customer)))
    }

    fn order_task(&self, kind: &'static str, customer: u32) -> Submitter {
        let task = self.orders.task(kind).id(format_args!("customer-{customer}"));
        task.tenant(format_args!("shop-{}", customer % SHOPS))
    }

    pub(super) fn log_in(&self, password: String) -> Result<Handle<bool>, Error> {
        let passwords = Arc::clone(&self.passwords);
        self.logins.task("check-password").submit(move || passwords.check(&password))
    }

    pub(super) fn export_report(&self, number: u64) -> Result<Handle<()>, Error> {
        let (database, report) = (Arc::clone(&self.database), Arc::clone(&self.report));
        let task = self.exports.task("export-report").id(format_args!("report-{number}"));
        task.submit_fallible(move || -> Result<(), BoxError> {
            let orders = database.call(Store::latest)?;
            let rows: String = orders.iter().map(Order::to_csv).collect();
            let mut file = report.lock().unwrap_or_else(PoisonError::into_inner);
            file.set_len(0)?;
            file.rewind()?;
            Ok(write!(file, "order,customer,cents\n{rows}")?)
        })
    }

    /// Lets accepted tasks finish, then stops those that have not, and says what was left.
    pub(super) fn close(&self) -> Result<CloseReport, millpond_ops::Error> {
        // Receipts that have not started stay in their file, so no pool has to close before another.
        self.worker.close(GRACE, FORCE);
        self.registry.close(&[], GRACE, FORCE)
    }
}
