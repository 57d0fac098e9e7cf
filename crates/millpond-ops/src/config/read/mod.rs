//! From the tree to a [`Config`], collecting every problem on the way.
//!
//! A new section is a row in [`SECTIONS`], a function that reads it with the [`Reader`], and an
//! entry in `config.schema.json`.

mod admin;
mod alerts;
mod fleet;
mod incidents;
mod jobs;
mod notify;
mod reader;
mod section;

use reader::{Field, Reader};

use super::problem::Problem;
use super::syntax::Node;
use super::{Config, suggest};

type Read = fn(&mut Reader, &Field<'_>, &mut Config);

/// In the order of reading: pools are checked against the defaults.
const SECTIONS: &[(&str, Read)] = &[
    ("$schema", |_, _, _| {}),
    ("defaults", section::defaults),
    ("pools", section::pools),
    ("limiters", section::limiters),
    ("jobs", jobs::jobs),
    ("admin", admin::admin),
    ("history", admin::history),
    ("incidents", incidents::incidents),
    ("fleet", fleet::fleet),
    ("notify", notify::notify),
];

pub(super) fn document(tree: &Node) -> Result<Config, Vec<Problem>> {
    let whole = |message| Err(vec![Problem::whole(message)]);
    match tree {
        Node::Table(entries) if entries.iter().any(|entry| entry.key != "$schema") => {}
        // What a file looks like while it is being saved.
        Node::Table(_) | Node::Null => {
            return whole("the document is empty; describe a pool, as in [pools.NAME]");
        }
        _ => return whole("expected a table of sections, such as `pools`; is the format right?"),
    }
    let (mut reader, mut config) = (Reader::default(), Config::default());
    let fields = reader.table(&Field::root(tree));
    let known: Vec<&str> = SECTIONS.iter().map(|(name, _)| *name).collect();
    for (name, read) in SECTIONS {
        // A template writes null, or nothing at all, for a section that it has no values for.
        if let Some(field) = fields.iter().find(|field| field.key == *name && !field.is_blank()) {
            read(&mut reader, field, &mut config);
        }
    }
    for field in fields.iter().filter(|field| !known.contains(&field.key)) {
        reader.unknown(field, |key| suggest::section(key, &known));
    }
    reader.finish().map(|()| config)
}
