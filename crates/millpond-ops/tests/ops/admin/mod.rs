//! The admin API, over real sockets.

mod access;
mod changes;
mod client;
mod console;
mod hosting;
mod job_store;
mod jobs;
mod limits;
mod reads;

use std::net::SocketAddr;
use std::path::PathBuf;

use millpond::ManualClock;
use millpond_ops::{Admin, Error, Registry};
use tempfile::TempDir;

use client::Client;

const TOKEN: &str = "open-sesame";
const POOLS: &str = "
[pools.orders]
core_threads = 1
max_threads = 2
queue_capacity = 10
bounds = { max_threads = [1, 8] }

[limiters.db]
concurrency = 3
";

fn any_port() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

/// A folder with a config file in it.
struct Folder(TempDir);

impl Folder {
    fn with(config: &str) -> Self {
        let folder = Self(TempDir::new().unwrap());
        std::fs::write(folder.config(), config).unwrap();
        folder
    }

    fn config(&self) -> PathBuf {
        self.0.path().join("millpond.toml")
    }

    fn build(&self) -> Result<Registry, Error> {
        Registry::builder().file(self.config()).clock(&ManualClock::default()).build()
    }
}

/// [`POOLS`] behind a server that has [`TOKEN`], and a client that sends it.
struct Served {
    registry: Registry,
    client: Client,
    folder: Folder,
}

fn serve() -> Served {
    let folder = Folder::with(POOLS);
    let registry = folder.build().unwrap();
    let admin = Admin::new(&registry).token(format!("{TOKEN}\r\n")).host("Orders.Internal");
    let client = Client::new(admin.listen(any_port()).unwrap()).token(TOKEN);
    Served { registry, client, folder }
}
