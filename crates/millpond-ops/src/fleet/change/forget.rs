//! Frees what a dead instance holds.

use std::collections::{BTreeMap, BTreeSet};

use crate::fleet::store::FleetStore;
use crate::names::suggest;
use crate::{Error, ErrorKind};

/// Deletes the silent processes that have this name or id, and gives the permits that this frees,
/// by budget.
pub fn forget<S: FleetStore>(store: &S, instance: &str) -> Result<BTreeMap<String, u32>, S::Error> {
    let (roster, mut shares) = (store.roster()?, store.shares()?);
    shares.retain(|(_, row)| row.is_live || row.floor > 0);
    let listed = roster.iter().map(|it| (&it.id, &it.report.name, it.is_live));
    let holders = shares.iter().map(|(_, row)| (&row.id, &row.instance, row.is_live));
    let known: Vec<(&String, &String, bool)> = listed.chain(holders).collect();

    let named = || known.iter().filter(|(id, name, _)| *id == instance || *name == instance);
    if named().next().is_none() {
        let advice = suggest(instance, known.iter().map(|(_, name, _)| name.as_str()));
        let message = format!("the fleet has no instance {instance:?}; {advice}");
        return Err(Error::new(ErrorKind::NotFound, message).into());
    }
    let live: BTreeSet<&String> = named().filter(|(.., is_live)| *is_live).map(|it| it.0).collect();
    let silent: Vec<String> =
        named().filter(|(id, ..)| !live.contains(id)).map(|(id, ..)| (*id).clone()).collect();
    if silent.is_empty() {
        let message = format!(
            "the lease of {instance:?} has not ended, so it may be using its permits; if it is \
             dead, try again when it shows as silent"
        );
        return Err(Error::new(ErrorKind::Conflict, message).into());
    }
    store.forget(&silent)?;
    let mut freed: BTreeMap<String, u32> = BTreeMap::new();
    for (budget, row) in shares.iter().filter(|(_, row)| silent.contains(&row.id)) {
        *freed.entry(budget.clone()).or_default() += row.floor;
    }
    Ok(freed)
}
