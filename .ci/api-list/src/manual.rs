//! Decides which promises the manual makes.

use std::collections::HashSet;

use crate::promise::{Promise, own_paths};

/// The Rust items that `pages` show, and every promise that is not about Rust.
pub fn protected<'a>(promises: &'a [Promise<'a>], pages: &[String]) -> Vec<&'a Promise<'a>> {
    let code: String = pages.iter().map(|page| code_of(page)).collect();
    let words: HashSet<&str> = code.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    // An example can call `snapshot().tasks.queue_wait` without naming either type on the way. So
    // the types in a shown item's signature count as shown, which may in turn show their members.
    let mut shown: HashSet<&str> = HashSet::new();
    loop {
        let is_protected = |promise: &&Promise| {
            let word: &str = promise.name.rsplit("::").next().unwrap_or_default();
            let owner_is_shown: bool = promise
                .owners()
                .next()
                .is_none_or(|owner| !owner.contains("::") || shown.contains(owner));
            !promise.is_rust
                || shown.contains(promise.name.as_str())
                || (owner_is_shown && words.contains(word))
        };
        let protected: Vec<&Promise> = promises.iter().filter(is_protected).collect();
        let before: usize = shown.len();
        for promise in protected.iter().filter(|promise| promise.is_rust) {
            shown.insert(&promise.name);
            shown.extend(own_paths(promise.line));
        }
        if shown.len() == before {
            return protected;
        }
    }
}

/// A page's Rust examples and inline code. Prose is left out, since many names are common words.
fn code_of(page: &str) -> String {
    let mut code: Vec<&str> = Vec::new();
    let mut prose: String = String::new();
    let mut language: Option<&str> = None;
    for line in page.lines() {
        match (line.trim_start().strip_prefix("```"), language) {
            (Some(opened), None) => language = Some(opened),
            (Some(_), Some(_)) => language = None,
            (None, None) => prose.extend([line, "\n"]),
            (None, Some(name)) if name.starts_with("rust") => {
                let (statement, comment): (&str, &str) =
                    line.split_once("// ").unwrap_or((line, ""));
                code.push(statement);
                prose.extend([comment, "\n"]);
            }
            (None, Some(_)) => {}
        }
    }
    // Each paragraph is split apart, so that a stray backtick cannot hide the rest of the page.
    code.extend(prose.split("\n\n").flat_map(|paragraph| paragraph.split('`').skip(1).step_by(2)));
    code.join("\n") + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shown_items_are_protected_with_their_impls_and_the_types_they_lead_to() {
        let shown: [&str; 5] = [
            "pub struct millpond::Pool",
            "impl core::Clone for millpond::Pool",
            "pub fn millpond::Pool::snapshot(&self) -> millpond::Snapshot",
            "pub millpond::Snapshot::tasks: u64",
            "feature millpond/rayon",
        ];
        let hidden: [&str; 3] = [
            "pub fn millpond::Pool::pause(&self)",
            "impl core::Clone for millpond::Other",
            "pub millpond::Other::tasks: u64",
        ];
        let promises: Vec<Promise> = shown.into_iter().chain(hidden).map(Promise::parse).collect();
        let page: &str = "A `Pool` can pause.\n\n```rust\npool.snapshot().tasks; // No pause.\n```";
        let found: Vec<&Promise> = protected(&promises, &[page.to_owned()]);
        assert_eq!(found.iter().map(|promise| promise.line).collect::<Vec<&str>>(), shown);
    }
}
