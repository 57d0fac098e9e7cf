//! The contenders, each as a tower service that runs a request on one of the same number of threads.

use std::future::ready;
use std::thread;

use little_loadshedder::{LoadShedLayer, LoadShedResponse};
use millpond::{Pool, Submitter};
use tower::util::BoxCloneService;
use tower::{BoxError, ServiceBuilder, service_fn};

use crate::traffic::{PATIENCE, Request, THREADS};

/// With it, tower's queue is about as long as the one that a deadline keeps.
const TOWER_LIMIT: usize = 6 * THREADS;
/// The weight of each reply in little-loadshedder's average, as its documentation has it.
const LOADSHEDDER_WEIGHT: f64 = 0.01;

pub type Service = BoxCloneService<Request, (), BoxError>;

#[derive(Clone, Copy)]
pub enum Server {
    Deadline,
    Timeouts,
    Defaults,
    SpawnBlocking,
    Tower,
    Loadshedder,
}

impl Server {
    pub const ALL: [Self; 6] = [
        Self::Deadline,
        Self::Timeouts,
        Self::Defaults,
        Self::SpawnBlocking,
        Self::Tower,
        Self::Loadshedder,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Deadline => "`deadline`",
            Self::Timeouts => "Task timeouts",
            Self::Defaults => "Neither",
            Self::SpawnBlocking => "`spawn_blocking`",
            Self::Tower => "tower",
            Self::Loadshedder => "little-loadshedder",
        }
    }

    /// The runtime that calls it must have [`THREADS`] blocking threads.
    pub fn start(self) -> Service {
        let pool = Pool::builder("overload").threads(THREADS);
        let blocking = service_fn(|request: Request| async move {
            Ok::<(), BoxError>(
                tokio::task::spawn_blocking(move || thread::sleep(request.work)).await?,
            )
        });
        let stack = ServiceBuilder::new();
        match self {
            Self::Deadline => on_pool(pool.deadline(PATIENCE), |task| task),
            Self::Timeouts => on_pool(pool, |task| task.timeout(PATIENCE)),
            Self::Defaults => on_pool(pool, |task| task),
            Self::SpawnBlocking => Service::new(blocking),
            Self::Tower => {
                Service::new(stack.load_shed().concurrency_limit(TOWER_LIMIT).service(blocking))
            }
            Self::Loadshedder => Service::new(
                stack
                    .and_then(|reply: LoadShedResponse<()>| match reply {
                        LoadShedResponse::Inner(()) => ready(Ok::<(), BoxError>(())),
                        LoadShedResponse::Overload => ready(Err("overloaded".into())),
                    })
                    .layer(LoadShedLayer::new(LOADSHEDDER_WEIGHT, PATIENCE / 4))
                    .service(blocking),
            ),
        }
    }
}

fn on_pool(builder: millpond::Builder, options: fn(Submitter) -> Submitter) -> Service {
    let pool: Pool = builder.build().expect("the settings are valid");
    Service::new(service_fn(move |request: Request| {
        let task =
            request.tenant.into_iter().fold(options(pool.task("request")), Submitter::tenant);
        let reply = task.run(move || thread::sleep(request.work));
        async move { Ok(reply.await?) }
    }))
}
