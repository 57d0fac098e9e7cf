//! What `set`, `rollback`, `pause`, `resume` and `fleet` share: their flags, the call and its receipt.

pub(super) mod guard;

use clap::Args;
use millpond_ops::Receipt;
use millpond_ops::text::show_setting;
use serde_json::{Map, Value as Json};

use crate::client::{Answer, Client, pool_route};
use crate::failure::Failure;
use crate::options::Options;
use crate::show::figures::moment;
use crate::show::{Page, Table};

#[derive(Debug, Args)]
pub(super) struct Terms {
    /// Why, for the history
    #[arg(long, value_name = "TEXT")]
    pub(super) reason: Option<String>,
    /// Check it and show what would change, but change nothing
    #[arg(long)]
    pub(super) dry_run: bool,
    /// Refuse unless this is still the revision in force
    #[arg(long, value_name = "N")]
    pub(super) if_revision: Option<u64>,
}

impl Terms {
    /// Posts `fields` and these terms to one of a pool's routes. Nulls are left out.
    pub(super) fn send(
        &self,
        options: &Options,
        name: &str,
        action: &str,
        fields: impl IntoIterator<Item = (&'static str, Json)>,
    ) -> Result<Answer<Receipt>, Failure> {
        let terms = [
            ("author", options.author().into()),
            ("reason", self.reason.clone().into()),
            ("if_revision", self.if_revision.into()),
            ("dry_run", self.dry_run.into()),
        ];
        let given = fields.into_iter().chain(terms).filter(|(_, value)| !value.is_null());
        let body: Map<_, _> = given.map(|(key, value)| (key.to_owned(), value)).collect();
        Client::new(options)?.post(&pool_route(name, action), &body.into())
    }

    /// What happened to the settings. `done` is the verb for a change that was applied.
    pub(super) fn describe(&self, receipt: &Receipt, done: &str) -> Page {
        let Receipt { name, revision, differences, .. } = receipt;
        let mut page = Page::default();
        page.line(match (receipt.applied, self.dry_run, differences.is_empty()) {
            (true, _, false) => format!("{done} {name}; it is now at revision {revision}."),
            (true, _, true) => format!(
                "{name} keeps its values, but its overrides changed; it is now at revision {revision}."
            ),
            (false, true, false) => format!("Dry run: this would change {name}, now at revision {revision}."),
            (false, true, true) => format!("Dry run: no value of {name} would change."),
            (false, false, _) => format!("Nothing to change: {name} stays at revision {revision}."),
        });
        let mut table = Table::new(&["", ">", "", ""]);
        for change in differences {
            table.row([
                &change.key,
                &show_setting(&change.key, &change.old),
                "→",
                &show_setting(&change.key, &change.new),
            ]);
        }
        page.lines("  ", table.lines());
        let lead = if receipt.applied { "It expires " } else { "It would expire " };
        page.lines(lead, receipt.expires.map(|end| moment(end) + "."));
        page.lines("warning: ", &receipt.warnings);
        page
    }
}
