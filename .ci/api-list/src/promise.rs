//! Finds the name that a line of the list is about.

use std::iter;
use std::sync::LazyLock;

use regex_lite::Regex;

/// One line of the list.
pub struct Promise<'a> {
    pub line: &'a str,
    /// What the changelog calls it. A trait impl and its associated types go by their type's name.
    pub name: String,
    pub is_rust: bool,
}

impl<'a> Promise<'a> {
    pub fn parse(line: &'a str) -> Self {
        let (kind, rest): (&str, &str) = line.split_once(' ').unwrap_or((line, ""));
        let name: String = match kind {
            "feature" | "route" => rest.to_owned(),
            "metric" => rest.split('`').nth(1).unwrap_or(rest).to_owned(),
            "config" => config_key(rest),
            "command" => command_or_flag(rest),
            _ => return Self { line, name: rust_path(line), is_rust: true },
        };
        Self { line, name, is_rust: false }
    }

    /// The paths that enclose a Rust item, from the nearest to its crate.
    pub fn owners(&self) -> impl Iterator<Item = &str> {
        iter::successors(parent(&self.name), |path| parent(path))
    }
}

fn parent(path: &str) -> Option<&str> {
    path.rsplit_once("::").map(|(parent, _)| parent)
}

/// The paths in `text` that begin with one of this workspace's crates.
pub fn own_paths(text: &str) -> impl Iterator<Item = &str> {
    static PATH: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\bmillpond\w*(?:::\w+)*").expect("the pattern is valid"));
    PATH.find_iter(text).map(|found| found.as_str())
}

fn config_key(schema_path: &str) -> String {
    let parts = schema_path.split('/').filter(|part| !["$defs", "properties"].contains(part));
    parts.collect::<Vec<&str>>().join(".")
}

fn command_or_flag(line: &str) -> String {
    let words =
        line.split(' ').take_while(|word| !["VALUE", "argument", "requires"].contains(word));
    words.collect::<Vec<&str>>().join(" ")
}

fn rust_path(line: &str) -> String {
    let bare: String = without_generics(line);
    // An impl for another crate's type goes by our trait, or else by our type among its arguments.
    let implementor: Option<&str> = bare
        .split_once(" for ")
        .filter(|_| line.starts_with("impl"))
        .and_then(|(_, implementor)| own_paths(implementor).next());
    let path: &str = implementor
        .or_else(|| own_paths(&bare).next())
        .or_else(|| own_paths(line).next())
        .unwrap_or(line);
    let is_associated_type = |owner: &&str| {
        line.starts_with("pub type ") && owner.contains(|letter: char| letter.is_uppercase())
    };
    parent(path).filter(is_associated_type).unwrap_or(path).to_owned()
}

fn without_generics(line: &str) -> String {
    let mut depth: usize = 0;
    let mut bare: String = String::new();
    // The arrow of a return type closes no bracket.
    for letter in line.replace("->", "").chars() {
        match letter {
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            _ if depth == 0 => bare.push(letter),
            _ => {}
        }
    }
    bare
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_line_has_a_name() {
        for (line, name) in [
            ("pub fn millpond::Handle<T>::join(self) -> T", "millpond::Handle::join"),
            ("pub millpond::Snapshot::tasks: millpond::TaskStats", "millpond::Snapshot::tasks"),
            ("pub type millpond::Handle<T>::Output = T", "millpond::Handle"),
            ("pub type millpond::BoxError = alloc::Box<E>", "millpond::BoxError"),
            ("impl core::From<millpond::ErrorKind> for millpond::Error", "millpond::Error"),
            ("impl core::From<millpond_store::JobId> for i64", "millpond_store::JobId"),
            ("impl<F: Fn() -> millpond::Error> millpond::Observer for F", "millpond::Observer"),
            ("config $defs/pool/properties/queue_capacity", "pool.queue_capacity"),
            ("metric `millpond_pool_shut_down` | gauge | `pool` ", "millpond_pool_shut_down"),
            ("command millpond load --queue VALUE", "millpond load --queue"),
            ("command millpond check requires 1", "millpond check"),
        ] {
            assert_eq!(Promise::parse(line).name, name);
        }
    }
}
