//! Why a command did not do what was asked, and the status that it exits with.

use std::process::ExitCode;

use serde_json::json;

use crate::show::Page;
use crate::show::text::printable_json;
use crate::streams::{to_stderr, write_stdout};

/// Scripts rely on these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Done = 0,
    /// The request or the file is wrong.
    Refused = 1,
    Usage = 2,
    /// No answer, or none from Millpond.
    Unreachable = 3,
    /// The token, or the lack of one.
    Denied = 4,
    Reverted = 5,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) exit: Exit,
    /// The admin API's word for it, or one in that style.
    kind: String,
    /// A newline within one of these is somebody's text, and is spelt out.
    lines: Vec<String>,
    hint: Option<String>,
}

impl Failure {
    pub(crate) fn new(exit: Exit, kind: &str, cause: impl Into<String>) -> Self {
        Self { exit, kind: kind.to_owned(), lines: vec![cause.into()], hint: None }
    }

    /// For a message whose line breaks are its own.
    pub(crate) fn of_lines(exit: Exit, kind: &str, message: &str) -> Self {
        let lines = message.lines().map(str::to_owned).collect();
        Self { exit, kind: kind.to_owned(), lines, hint: None }
    }

    pub(crate) fn usage(cause: impl Into<String>) -> Self {
        Self::new(Exit::Usage, "usage", cause)
    }

    /// What to do about it.
    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub(crate) fn print(self, json: bool) -> Exit {
        if json {
            let mut error = json!({ "kind": self.kind, "message": self.lines.join("\n") });
            if let Some(hint) = &self.hint {
                error["hint"] = hint.as_str().into();
            }
            if write_stdout(&printable_json(&json!({ "error": error }).to_string())).is_ok() {
                return self.exit;
            }
        }
        let mut page = Page::default();
        for (index, line) in self.lines.iter().enumerate() {
            page.line(format!("{}{line}", if index == 0 { "error: " } else { "" }));
        }
        page.lines("hint: ", &self.hint);
        to_stderr(page.as_str());
        self.exit
    }
}

impl From<clap::Error> for Failure {
    fn from(error: clap::Error) -> Self {
        Self::of_lines(Exit::Usage, "usage", error.to_string().trim_start_matches("error: "))
    }
}

impl From<millpond_store::Error> for Failure {
    fn from(error: millpond_store::Error) -> Self {
        use millpond_store::ErrorKind;

        let (exit, kind) = match error.kind() {
            ErrorKind::Invalid => (Exit::Refused, "invalid"),
            ErrorKind::NotFound => (Exit::Refused, "not-found"),
            ErrorKind::Conflict => (Exit::Refused, "conflict"),
            ErrorKind::Unavailable => (Exit::Unreachable, "unreachable"),
            ErrorKind::Denied => (Exit::Denied, "denied"),
            _ => (Exit::Refused, "store"),
        };
        Self::new(exit, kind, error.to_string())
    }
}
