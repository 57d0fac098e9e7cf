//! A pool or a limiter, behind the one vocabulary of settings.

use std::time::SystemTime;

use millpond::{Limiter, Pool, Shape, Tuning};

use crate::config::{self, Resource, Values};
use crate::window::Reading;
use crate::{Error, ErrorKind};

#[derive(Clone, Debug)]
pub(crate) enum Subject {
    Pool(Pool),
    Limiter(Limiter),
}

fn invalid(error: millpond::Error) -> Error {
    Error::new(ErrorKind::Invalid, error.to_string())
}

impl Subject {
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Pool(pool) => pool.name(),
            Self::Limiter(limiter) => limiter.name(),
        }
    }

    pub(crate) fn resource(&self) -> Resource {
        match self {
            Self::Pool(_) => Resource::Pool,
            Self::Limiter(_) => Resource::Limiter,
        }
    }

    /// `pool "orders"`.
    pub(crate) fn title(&self) -> String {
        format!("{} {:?}", self.resource(), self.name())
    }

    pub(crate) fn pool(&self) -> Option<&Pool> {
        match self {
            Self::Pool(pool) => Some(pool),
            Self::Limiter(_) => None,
        }
    }

    pub(crate) fn limiter(&self) -> Option<&Limiter> {
        match self {
            Self::Pool(_) => None,
            Self::Limiter(limiter) => Some(limiter),
        }
    }

    pub(crate) fn held_by_budget(&self) -> bool {
        let Self::Limiter(limiter) = self else { return false };
        limiter.snapshot().share.is_some_and(|share| share < limiter.settings().concurrency)
    }

    pub(crate) fn read(&self) -> Reading {
        match self {
            Self::Pool(pool) => Reading::of_pool(pool),
            Self::Limiter(limiter) => Reading::of_limiter(limiter),
        }
    }

    /// `None` unless it is adaptive.
    pub(crate) fn tuning(&self) -> Option<Tuning> {
        match self {
            Self::Pool(pool) => pool.adaptive_limit().and_then(|_| pool.snapshot().tuning),
            Self::Limiter(it) => it.adaptive_limit().and_then(|_| it.snapshot().tuning),
        }
    }

    /// Holds an adaptive limit still, or lets it move again. That may run user code.
    pub(crate) fn set_guarded(&self, is_guarded: bool) {
        match self {
            Self::Pool(pool) => pool.set_guarded(is_guarded),
            Self::Limiter(limiter) => limiter.set_guarded(is_guarded),
        }
    }

    pub(crate) fn values(&self) -> Values {
        match self {
            Self::Pool(pool) => config::of_pool(&pool.settings()),
            Self::Limiter(limiter) => config::of_limiter(&limiter.settings()),
        }
    }

    pub(crate) fn shape(&self) -> Shape {
        self.pool().map(Pool::shape).unwrap_or_default()
    }

    pub(crate) fn reconfigured_at(&self) -> Option<SystemTime> {
        match self {
            Self::Pool(pool) => pool.reconfigured_at(),
            Self::Limiter(limiter) => limiter.reconfigured_at(),
        }
    }

    /// The dry run. What passes it cannot fail to [`retune`](Self::retune).
    pub(crate) fn check(&self, values: &Values) -> Result<(), Error> {
        config::problem(self.resource(), self.shape(), values).map_or(Ok(()), |problem| {
            let fields =
                problem.keys.iter().map(|key| ((*key).to_owned(), problem.message.clone()));
            Err(Error::new(ErrorKind::Invalid, &problem.message)
                .with_fields(fields)
                .about(&self.title()))
        })
    }

    /// Sets the keys that `values` has. It may start threads and expire tasks, and so run user code.
    pub(crate) fn retune(&self, values: &Values) -> Result<(), Error> {
        match self {
            Self::Pool(pool) => pool.reconfigure(|s| config::set_pool(s, values)).map(drop),
            Self::Limiter(it) => it.reconfigure(|s| config::set_limiter(s, values)).map(drop),
        }
        .map_err(invalid)
    }
}
