//! Reads rustdoc's JSON files, and prints lines that a compatible later version has too.

use std::borrow::Cow;
use std::error::Error;
use std::sync::LazyLock;
use std::{env, fs};

use regex_lite::Regex;
use serde_json::Value;

fn main() -> Result<(), Box<dyn Error>> {
    for file in env::args_os().skip(1) {
        let api = public_api::Builder::from_rustdoc_json(&file).omit_blanket_impls(true).build()?;
        for item in api.items().map(ToString::to_string).filter(|item| is_promise(item)) {
            println!("{}", without_private_modules(&item));
        }
        print_trait_demands(&serde_json::from_slice(&fs::read(&file)?)?);
    }
    Ok(())
}

/// Nobody can rely on a trait that a type lacks, on a destructor, or on what only the compiler names.
fn is_promise(item: &str) -> bool {
    let unusable =
        ["marker::Freeze for", "marker::UnsafeUnpin for", "Drop for", "::drop(&mut self)"];
    let is_lack = item.starts_with("impl") && item.contains(" !");
    !is_lack && !unusable.iter().any(|name| item.contains(name))
}

/// Rustdoc names another crate's type by where it is defined, which that crate is free to change.
fn without_private_modules(item: &str) -> Cow<'_, str> {
    static MODULES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\b([a-z_0-9]+::)(?:[a-z_0-9]+::)+([A-Z])").expect("the pattern is valid")
    });
    MODULES.replace_all(item, "${1}${2}")
}

/// One line a trait, so that a new method without a default takes the old line away.
fn print_trait_demands(rustdoc: &Value) {
    let index = &rustdoc["index"];
    for item in index.as_object().into_iter().flat_map(|items| items.values()) {
        let ours = item["crate_id"] == 0;
        let Some(members) = item["inner"]["trait"]["items"].as_array().filter(|_| ours) else {
            continue;
        };
        let members = members.iter().map(|id| &index[id.to_string()]);
        let mut demands: Vec<&str> =
            members.filter(|m| !has_default(m)).filter_map(|m| m["name"].as_str()).collect();
        demands.sort_unstable();
        let dyn_compatible = &item["inner"]["trait"]["is_dyn_compatible"];
        println!("trait {} needs {demands:?}, dyn {dyn_compatible}", item["name"]);
    }
}

fn has_default(member: &Value) -> bool {
    let inner = &member["inner"];
    inner["function"]["has_body"] == true
        || !inner["assoc_const"]["value"].is_null()
        || !inner["assoc_type"]["type"].is_null()
}
