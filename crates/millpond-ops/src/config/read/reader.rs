//! Takes values out of the tree, and notes where they are not what was expected.

use std::collections::HashMap;

use crate::config::limits;
use crate::config::problem::{Problem, shown};
use crate::config::syntax::Node;

/// A value, and where it stands.
#[derive(Clone)]
pub(super) struct Field<'a> {
    pub(super) key: &'a str,
    /// The dotted key, fit for a message.
    pub(super) path: String,
    pub(super) line: usize,
    pub(super) node: &'a Node,
}

impl<'a> Field<'a> {
    pub(super) fn root(node: &'a Node) -> Self {
        Self { key: "", path: String::new(), line: 1, node }
    }

    /// Whether its key has no value at all.
    pub(super) fn is_blank(&self) -> bool {
        match self.node {
            Node::Null => true,
            Node::Scalar(text) => text.is_empty(),
            Node::List(_) | Node::Table(_) => false,
        }
    }
}

#[derive(Default)]
pub(super) struct Reader {
    problems: Vec<Problem>,
}

impl Reader {
    pub(super) fn finish(self) -> Result<(), Vec<Problem>> {
        if self.problems.is_empty() { Ok(()) } else { Err(self.problems) }
    }

    /// How many problems there are so far.
    pub(super) fn count(&self) -> usize {
        self.problems.len()
    }

    pub(super) fn refuse(&mut self, field: &Field<'_>, message: impl Into<String>) {
        let problem = Problem::at(field.line, message);
        self.problems.push(Problem { path: field.path.clone(), ..problem });
    }

    /// Refuses a key. Advice takes a search, which is skipped once the error is full.
    pub(super) fn unknown(&mut self, field: &Field<'_>, advice: impl FnOnce(&str) -> String) {
        let full = self.count() > limits::PROBLEMS;
        self.refuse(field, if full { "unknown key".into() } else { advice(field.key) });
    }

    /// The fields of a table, each key once. No value at all is an empty table.
    pub(super) fn table<'a>(&mut self, table: &Field<'a>) -> Vec<Field<'a>> {
        let entries = match table.node {
            Node::Table(entries) => entries,
            _ if table.is_blank() => return Vec::new(),
            other => {
                let found = match other {
                    Node::Scalar(text) if text.contains(":\u{a0}") => {
                        "text, because a no-break space follows a colon; retype it"
                    }
                    Node::Scalar(_) => "one value",
                    _ => "a list",
                };
                self.refuse(table, format!("expected a table of keys, but this is {found}"));
                return Vec::new();
            }
        };
        let dot = if table.path.is_empty() { "" } else { "." };
        let (mut fields, mut lines) = (Vec::new(), HashMap::new());
        for entry in entries {
            let path = format!("{}{dot}{}", table.path, shown(&entry.key));
            let field = Field { key: &entry.key, path, line: entry.line, node: &entry.node };
            match lines.insert(field.key, field.line) {
                None => fields.push(field),
                Some(line) => {
                    self.refuse(&field, format!("duplicate key, also on line {line}; keep one"));
                }
            }
        }
        fields
    }

    /// The items of a list. One value is a list of one.
    pub(super) fn list<'a>(&mut self, list: &Field<'a>) -> Vec<Field<'a>> {
        match list.node {
            Node::Null => Vec::new(),
            Node::List(items) => items.iter().map(|node| Field { node, ..list.clone() }).collect(),
            _ => vec![list.clone()],
        }
    }

    /// One value, as `parse` understands it. A null reaches it as `none`.
    pub(super) fn value<T>(
        &mut self,
        field: &Field<'_>,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Option<T> {
        let parsed = match field.node {
            Node::Scalar(text) => parse(text.trim()),
            Node::Null => parse("none"),
            Node::List(_) => Err("expected one value, but this is a list".into()),
            Node::Table(_) => Err("expected one value, but this is a table".into()),
        };
        parsed.map_err(|message| self.refuse(field, message)).ok()
    }

    /// As [`value`](Self::value), for a key whose null is the same as leaving it out.
    pub(super) fn optional<T>(
        &mut self,
        field: &Field<'_>,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Option<T> {
        if matches!(field.node, Node::Null) { None } else { self.value(field, parse) }
    }
}
