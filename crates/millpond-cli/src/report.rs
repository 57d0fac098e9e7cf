//! What a command has to say, in both forms.

use crate::failure::{Exit, Failure};
use crate::show::Page;
use crate::show::text::printable_json;
use crate::streams::write_stdout;

#[derive(Debug)]
pub(crate) struct Report {
    page: Page,
    /// One JSON value.
    json: String,
    exit: Exit,
}

impl Report {
    pub(crate) fn new(page: Page, json: impl ToString) -> Self {
        Self { page, json: json.to_string(), exit: Exit::Done }
    }

    pub(crate) fn exit(self, exit: Exit) -> Self {
        Self { exit, ..self }
    }

    pub(crate) fn print(self, json: bool) -> Result<Exit, Failure> {
        if json { to_stdout(&printable_json(&self.json)) } else { to_stdout(self.page.as_str()) }?;
        Ok(self.exit)
    }
}

pub(crate) fn to_stdout(text: &str) -> Result<(), Failure> {
    write_stdout(text).map_err(|error| {
        Failure::new(Exit::Refused, "io", format!("cannot write the output: {error}"))
    })
}
