//! Finds out which unique keys are held by transactions that are still open.

use std::collections::BTreeSet;
use std::time::Duration;

use super::column;
use crate::Error;
use crate::postgres::{Connection, LIMIT, Pool};

/// How long to leave it before asking again.
pub(super) const PAUSE: Duration = Duration::from_millis(25);

/// A kind and a unique key.
pub(super) type Key<'a> = (&'a str, &'a str);

pub(super) async fn among<'a>(
    pool: &Pool,
    keys: impl Iterator<Item = Key<'a>>,
) -> Result<BTreeSet<Key<'a>>, Error> {
    let distinct: Vec<Key<'a>> = BTreeSet::from_iter(keys).into_iter().collect();
    let kinds = column(&distinct, |key| key.0);
    let keys = column(&distinct, |key| key.1);
    let ask = async |db: &Connection| {
        let row = db.query_one("SELECT millpond._held_keys($1, $2)", &[&kinds, &keys]).await?;
        Ok(row.try_get::<_, Vec<i32>>(0)?)
    };
    let places: Vec<i32> = pool.call(LIMIT, ask).await?;
    Ok(places.into_iter().map(|place| distinct[place as usize - 1]).collect())
}
