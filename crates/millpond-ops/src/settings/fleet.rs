//! Plans what a fleet asks for.

use std::collections::BTreeMap;

use super::{Plan, SettingsHistory, Trigger};
use crate::{Error, ErrorKind};

impl SettingsHistory {
    /// `None` if the fleet's layer is already so.
    pub(crate) fn plan_fleet(
        &self,
        typed: Option<&BTreeMap<String, String>>,
        author: Option<&str>,
        reason: &str,
    ) -> Result<Option<Plan>, Error> {
        let layers = self.layers.with_fleet(typed.unwrap_or(&BTreeMap::new()));
        let layers = layers.map_err(|problem| self.error(ErrorKind::Invalid, problem))?;
        if layers.fleet == self.layers.fleet {
            return Ok(None);
        }
        // An override that hides a value today may end tomorrow, and nothing is checked then.
        let mut bare = layers.clone();
        bare.overrides.clear();
        self.check(&self.draft(bare, Trigger::Fleet, None), |_| true)?;

        let mut plan = self.draft(layers, Trigger::Fleet, Some(reason.to_owned()));
        self.check(&plan, |key| plan.values.get(&key) != self.values.get(&key))?;
        plan.author = author.map(str::to_owned);
        Ok(Some(plan))
    }

    /// A key that `plan` changes in the fleet's layer, to no effect because of an override.
    pub(crate) fn masked(&self, plan: &Plan) -> Option<&'static str> {
        let mut overridden = plan.layers.overrides.iter().map(|over| over.key);
        let key =
            overridden.find(|key| plan.layers.fleet.get(key) != self.layers.fleet.get(key))?;
        Some(key.name())
    }
}
