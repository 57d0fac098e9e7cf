//! `millpond incidents [FILE]`

mod story;

use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use millpond_ops::{Error, Incident, IncidentList};
use serde_json::json;

use crate::client::Client;
use crate::failure::{Exit, Failure};
use crate::options::Options;
use crate::report::Report;
use crate::show::figures::utc;
use crate::show::{Page, Table};

#[derive(Debug, Args)]
pub(crate) struct Incidents {
    /// An incident's file or a folder of them, which need no service, or an id from the list
    #[arg(value_hint = ValueHint::AnyPath)]
    file: Option<PathBuf>,
    /// Show every sample, thread and frame
    #[arg(long)]
    all: bool,
}

impl Incidents {
    pub(super) fn run(self, options: &Options) -> Result<Report, Failure> {
        let unreadable = |error: Error| Failure::new(Exit::Refused, "source", error.to_string());
        let Some(path) = &self.file else {
            let all = Client::new(options)?.get::<IncidentList>("/api/incidents")?;
            return Ok(Report::new(list(&all.value), all.json));
        };
        if path.is_dir() {
            let all = IncidentList::read(path).map_err(unreadable)?;
            return Ok(Report::new(list(&all), json!(all)));
        }
        if let Some(id) = as_id(path) {
            let one = Client::new(options)?.get::<Incident>(&format!("/api/incidents/{id}"))?;
            return Ok(Report::new(story::tell(&one.value, self.all), one.json));
        }
        let hint = "give an incident's file, a folder of them, or an id from `millpond incidents`";
        let incident = Incident::read(path).map_err(|error| unreadable(error).hint(hint))?;
        Ok(Report::new(story::tell(&incident, self.all), json!(incident)))
    }
}

fn as_id(path: &Path) -> Option<&str> {
    let text = path.to_str().filter(|_| !path.exists())?;
    let is_id = text.contains('-') && text.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    is_id.then_some(text)
}

fn list(all: &IncidentList) -> Page {
    let Some(dir) = &all.dir else {
        return vec!["The service records no incidents. Set `dir` under `[incidents]`.".to_owned()]
            .into();
    };
    let mut table = Table::new(&["ID", "BEGAN (UTC)", "END", "SEVERITY", "ABOUT", "WHAT"]);
    for summary in &all.incidents {
        let first_sentence = summary.headline.split_inclusive(". ").next().unwrap_or_default();
        table.row([
            &summary.id,
            &utc(summary.began),
            &story::end_in_brief(summary),
            &summary.severity.to_string(),
            &story::names(summary),
            first_sentence,
        ]);
    }
    let mut page = Page::from(table);
    let mut notes = Page::default();
    notes.lines("warning: ", &all.unreadable);
    notes.line(match all.incidents.len() {
        0 => format!("There are no incidents in {dir}."),
        _ => format!("The files are in {dir}, as incident-ID.json."),
    });
    page.section(notes);
    page
}
