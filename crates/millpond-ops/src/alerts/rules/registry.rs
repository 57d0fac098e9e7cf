//! The rules for the registry as a whole, which have a health in place of a window.

use super::Level;
use crate::model::FleetHealth;
use crate::{Rule, SourceHealth};

pub(crate) const RULES: [Rule; 3] = [Rule::ConfigSource, Rule::FleetCutOff, Rule::FleetNoPermits];

/// Where one of these rules stands, and the sentence that says so. It is `None` if the registry has
/// no config, or no fleet.
pub(crate) fn judge(
    rule: Rule,
    source: Option<&SourceHealth>,
    fleet: Option<&FleetHealth>,
) -> Option<(Level, String)> {
    let (trouble, all_is_well) = match rule {
        Rule::FleetCutOff => {
            (fleet?.cut_off.as_deref().map(sentence), "The fleet's database answers.".to_owned())
        }
        Rule::FleetNoPermits => {
            let reasons = fleet?.no_permits.iter().map(|why| sentence(why));
            let trouble = reasons.reduce(|all, next| format!("{all} {next}"));
            (trouble, "No limiter waits for a share of its budget.".to_owned())
        }
        _ => {
            let SourceHealth { name, error, .. } = source?;
            let trouble =
                error.as_ref().map(|it| format!("The last good config stays in force: {it}"));
            (trouble, format!("The config in {name} is in force."))
        }
    };
    Some((Level::of(trouble.is_some(), true), trouble.unwrap_or(all_is_well)))
}

fn sentence(clause: &str) -> String {
    let mut letters = clause.chars();
    let first: String = letters.next().into_iter().flat_map(char::to_uppercase).collect();
    format!("{first}{}.", letters.as_str())
}
