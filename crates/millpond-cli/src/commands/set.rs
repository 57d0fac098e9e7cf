//! `millpond set POOL KEY=VALUE…`

use clap::Args;
use millpond_ops::{Receipt, Verdict, parse_duration};
use serde_json::{Map, Value as Json, json};

use super::change::{Terms, guard};
use crate::client::{Answer, Client};
use crate::failure::{Exit, Failure};
use crate::options::Options;
use crate::report::{Report, to_stdout};
use crate::show::Page;
use crate::show::figures::seconds;

#[derive(Debug, Args)]
#[command(override_usage = "millpond set <POOL> [KEY=VALUE]... [OPTIONS]")]
pub(crate) struct Set {
    /// The pool or limiter
    #[arg(value_parser = super::name)]
    pool: String,
    /// Settings as in the config file, such as max_threads=32 queue_timeout=800ms
    #[arg(value_name = "KEY=VALUE", value_parser = setting)]
    settings: Vec<(String, String)>,
    /// End a key's override, so that the config decides again
    #[arg(long, value_name = "KEY")]
    unset: Vec<String>,
    /// Watch for this long, such as 30s, and revert the change if it does harm
    #[arg(long, value_name = "TIME", value_parser = duration)]
    guard: Option<String>,
    /// Wait for the guard's verdict, and exit with status 5 if it reverts
    #[arg(long, requires = "guard")]
    wait: bool,
    /// End the change after this long, such as 1h
    #[arg(long = "for", value_name = "TIME", value_parser = duration)]
    life: Option<String>,
    #[command(flatten)]
    terms: Terms,
}

pub(super) fn setting(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=').map(|(key, value)| (key.trim(), value.trim())) {
        Some((key, value)) if !key.is_empty() && !value.is_empty() => {
            Ok((key.into(), value.into()))
        }
        Some((key, _)) if !key.is_empty() => Err("it has no value; --unset KEY ends an override"),
        _ => Err("write each setting as one word, such as max_threads=32 or 'when_full=wait 1s'"),
    }
}

/// Checked here for a better message, and sent as typed.
fn duration(text: &str) -> Result<String, millpond_ops::Error> {
    parse_duration(text).map(|_| text.to_owned())
}

impl Set {
    pub(super) fn run(self, options: &Options) -> Result<Report, Failure> {
        let fields = [
            ("set", self.values()?.into()),
            ("unset", self.unset.clone().into()),
            ("guard", self.guard.clone().into()),
            ("expires_after", self.life.clone().into()),
        ];
        let answer = self.terms.send(options, &self.pool, "/changes", fields)?;
        let receipt = &answer.value;
        let mut page = self.terms.describe(receipt, "Changed");
        if let Some(guard) = &receipt.guard {
            let length = seconds(guard.seconds);
            page.line(format!("A guard watches it for {length}, and reverts it if it does harm."));
            if self.wait {
                return self.see_through(options, &page, &answer);
            }
            page.line(format!("Follow it with: {}", options.suggest(&["history", &self.pool])));
        } else if receipt.applied && !receipt.differences.is_empty() {
            page.line(format!("Undo it with: {}", options.suggest(&["rollback", &self.pool])));
        }
        Ok(Report::new(page, answer.json))
    }

    fn values(&self) -> Result<Map<String, Json>, Failure> {
        if self.settings.is_empty() && self.unset.is_empty() {
            let forgot_pool = self.pool.contains('=');
            let cause =
                if forgot_pool { "the pool's name comes first" } else { "no setting was given" };
            return Err(
                Failure::usage(cause).hint("for example: millpond set orders max_threads=32")
            );
        }
        let mut values = Map::new();
        for (key, value) in &self.settings {
            if values.insert(key.clone(), value.as_str().into()).is_some() {
                return Err(Failure::usage(format!("{key} is given twice; give it once")));
            }
        }
        Ok(values)
    }

    /// The JSON is the receipt, with the guard as it ended.
    fn see_through(
        &self,
        options: &Options,
        so_far: &Page,
        answer: &Answer<Receipt>,
    ) -> Result<Report, Failure> {
        if !options.json {
            to_stdout(&format!(
                "{}Waiting; Ctrl-C leaves the guard running.\n\n",
                so_far.as_str()
            ))?;
        }
        let guard = guard::wait(&Client::new(options)?, &answer.value).map_err(|failure| {
            let history = options.suggest(&["history", &self.pool]);
            failure
                .hint(format!("the change was applied, and its verdict is unknown; see: {history}"))
        })?;
        let mut json: Map<String, Json> = serde_json::from_str(&answer.json).unwrap_or_default();
        json.insert("guard".to_owned(), json!(guard));
        let exit = if guard.verdict == Verdict::Reverted { Exit::Reverted } else { Exit::Done };
        Ok(Report::new(guard::describe(&guard), Json::from(json)).exit(exit))
    }
}
