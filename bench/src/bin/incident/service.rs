//! An axum service whose handler runs one blocking query on a pool with default settings.

use std::net::SocketAddr;
use std::time::Instant;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use crossbeam_channel::{Receiver, Sender};
use millpond::{BoxError, Pool};
use millpond_ops::{Admin, DownstreamGauge, Registry};
use postgres::{Client, NoTls};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

pub const POOL: &str = "orders";
const CONNECTIONS: usize = 8;
/// From 80 ms to 120 ms.
const QUERY: &str = "SELECT pg_sleep(0.08 + 0.04 * random())";
/// The queries that are timed to find the capacity, for each connection.
const TRIALS: usize = 25;

pub struct Service {
    pub registry: Registry,
    pub address: SocketAddr,
    /// The requests a second that its connections can answer.
    pub capacity: f64,
    admin: SocketAddr,
    token: String,
    _runtime: Runtime,
}

#[derive(Clone)]
struct Connections {
    free: Receiver<Client>,
    returned: Sender<Client>,
}

impl Connections {
    fn open(url: &str) -> Result<Self, BoxError> {
        let (returned, free) = crossbeam_channel::bounded(CONNECTIONS);
        for _ in 0..CONNECTIONS {
            returned.send(Client::connect(url, NoTls)?).map_err(|_| "the pool is closed")?;
        }
        Ok(Self { free, returned })
    }

    fn query(&self) -> Result<(), BoxError> {
        let mut client: Client = self.free.recv()?;
        let answer = client.batch_execute(QUERY);
        self.returned.send(client).map_err(|_| "the pool is closed")?;
        Ok(answer?)
    }

    fn measure_capacity(&self) -> Result<f64, BoxError> {
        let trial = || -> Result<f64, BoxError> {
            let start: Instant = Instant::now();
            (0..TRIALS).try_for_each(|_| self.query())?;
            Ok(TRIALS as f64 / start.elapsed().as_secs_f64())
        };
        std::thread::scope(|scope| {
            let trials = [(); CONNECTIONS].map(|()| scope.spawn(trial));
            trials.into_iter().map(|trial| trial.join().expect("a trial panicked")).sum()
        })
    }
}

async fn order(State((pool, connections)): State<(Pool, Connections)>) -> StatusCode {
    match pool.task("query").run_fallible(move || connections.query()).await {
        Ok(()) => StatusCode::OK,
        Err(_) => StatusCode::SERVICE_UNAVAILABLE,
    }
}

impl Service {
    pub fn start(database: &str) -> Result<Self, BoxError> {
        let connections: Connections = Connections::open(database)?;
        let capacity: f64 = connections.measure_capacity()?;

        let registry: Registry = Registry::builder().build()?;
        let pool: Pool = Pool::builder(POOL).threads(CONNECTIONS).build()?;
        registry.register(&pool)?;
        let free: Receiver<Client> = connections.free.clone();
        let in_use = DownstreamGauge::new("connections", move || (CONNECTIONS - free.len()) as f64);
        registry.add_gauge(in_use.saturated_at(CONNECTIONS as f64))?;
        let token: String = format!("{:032x}", fastrand::u128(..));
        let admin: SocketAddr =
            Admin::new(&registry).token(&token).listen("127.0.0.1:0".parse()?)?;

        let runtime: Runtime = Runtime::new()?;
        let listener: TcpListener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
        let address: SocketAddr = listener.local_addr()?;
        // A blocking client cannot be dropped within a runtime, so one copy outlives it.
        std::mem::forget(connections.clone());
        let routes: Router = Router::new().route("/", get(order)).with_state((pool, connections));
        runtime.spawn(axum::serve(listener, routes).into_future());
        Ok(Self { registry, address, capacity, admin, token, _runtime: runtime })
    }

    /// What points the `millpond` command at it.
    pub fn variables(&self) -> [(&'static str, String); 2] {
        [("MILLPOND_URL", format!("http://{}", self.admin)), ("MILLPOND_TOKEN", self.token.clone())]
    }
}
