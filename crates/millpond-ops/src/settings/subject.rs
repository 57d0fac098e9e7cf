//! A pool or a limiter, behind the one vocabulary of settings.

use millpond::{Limiter, Pool};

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

    pub(crate) fn values(&self) -> Values {
        match self {
            Self::Pool(pool) => config::of_pool(&pool.settings()),
            Self::Limiter(limiter) => config::of_limiter(&limiter.settings()),
        }
    }

    /// The dry run. What passes it cannot fail to [`retune`](Self::retune).
    pub(crate) fn check(&self, values: &Values) -> Result<(), Error> {
        match self {
            Self::Pool(pool) => {
                let mut settings = pool.settings();
                config::set_pool(&mut settings, values);
                pool.check(&settings).map_err(invalid)
            }
            Self::Limiter(limiter) => Self::Limiter(Limiter::new(limiter.name(), 0)).retune(values),
        }
    }

    /// It may start threads and expire tasks, and so run user code.
    pub(crate) fn retune(&self, values: &Values) -> Result<(), Error> {
        match self {
            Self::Pool(pool) => pool.reconfigure(|s| config::set_pool(s, values)).map(drop),
            Self::Limiter(it) => it.reconfigure(|s| config::set_limiter(s, values)).map(drop),
        }
        .map_err(invalid)
    }
}
