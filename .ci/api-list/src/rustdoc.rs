//! Reads rustdoc's JSON files, and prints lines that a compatible later version has too.

use std::borrow::Cow;
use std::collections::HashSet;
use std::error::Error;
use std::fs;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use serde_json::Value;

use crate::promise::Promise;

/// A module that is not for users, except for the types that millpond-store exports from it.
const SHARED: &str = "millpond_ops::fleet";

pub fn print_all(files: &[String]) -> Result<(), Box<dyn Error>> {
    let mut crates: Vec<Value> = Vec::new();
    for file in files {
        crates.push(serde_json::from_slice(&fs::read(file)?)?);
    }
    let exported: HashSet<&str> = crates.iter().flat_map(exported_from_shared).collect();
    files.iter().zip(&crates).try_for_each(|(file, rustdoc)| print(file, rustdoc, &exported))
}

fn exported_from_shared(rustdoc: &Value) -> impl Iterator<Item = &str> {
    let items = rustdoc["index"].as_object().into_iter().flat_map(|items| items.values());
    let sources = items.filter_map(|item| item["inner"]["use"]["source"].as_str());
    sources.filter_map(|source| source.strip_prefix(SHARED)?.strip_prefix("::"))
}

/// Calls the `exported` types by the name that users know, and leaves out a struct's private fields.
fn as_users_see(item: &str, exported: &HashSet<&str>) -> String {
    static TYPES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r"{SHARED}::(?:[a-z_]+::)*([A-Z]\w*)")).expect("the pattern is valid")
    });
    let renamed = TYPES.replace_all(item, |found: &Captures<'_>| match &found[1] {
        name if exported.contains(name) => format!("millpond_store::{name}"),
        _ => found[0].to_owned(),
    });
    let bare = renamed.strip_suffix("(_)").filter(|_| renamed.starts_with("pub struct "));
    bare.unwrap_or(&renamed).to_owned()
}

fn print(file: &str, rustdoc: &Value, exported: &HashSet<&str>) -> Result<(), Box<dyn Error>> {
    let implied: HashSet<u64> = methods_of_trait_impls(rustdoc);
    let api = public_api::Builder::from_rustdoc_json(file).omit_blanket_impls(true).build()?;
    let items = api.items().filter(|item| !implied.contains(&u64::from(item.id().0)));
    let items = items.map(|item| as_users_see(&item.to_string(), exported));
    for item in items.filter(|it| is_promise(it) && !Promise::parse(it).name.starts_with(SHARED)) {
        println!("{}", without_private_modules(&item));
    }
    print_trait_demands(rustdoc);
    Ok(())
}

/// The ids of methods that need no line, because the line of their `impl` already promises them.
fn methods_of_trait_impls(rustdoc: &Value) -> HashSet<u64> {
    let index: &Value = &rustdoc["index"];
    let items = index.as_object().into_iter().flat_map(|items| items.values());
    items
        .map(|item| &item["inner"]["impl"])
        .filter(|block| !block["trait"].is_null())
        .flat_map(|block| block["items"].as_array().into_iter().flatten())
        .filter(|id| !index[id.to_string()]["inner"]["function"].is_null())
        .filter_map(Value::as_u64)
        .collect()
}

/// Nobody can rely on a trait that a type lacks, on a destructor, or on what only the compiler names.
fn is_promise(item: &str) -> bool {
    let unusable = ["marker::Freeze for", "marker::UnsafeUnpin for", "Drop for"];
    let is_lack = item.starts_with("impl") && item.contains(" !");
    // A plain `impl Type` says nothing that the lines of its methods do not.
    let is_plain_block: bool = item.starts_with("impl ") && !item.contains(" for ");
    !is_lack && !is_plain_block && !unusable.iter().any(|name| item.contains(name))
}

/// Rustdoc names another crate's type by where it is defined, which that crate is free to change.
pub fn without_private_modules(item: &str) -> Cow<'_, str> {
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
        let [krate, name] = [&index[rustdoc["root"].to_string()], item]
            .map(|item| item["name"].as_str().unwrap_or_default());
        println!("trait {krate}::{name} needs {demands:?}, dyn {dyn_compatible}");
    }
}

fn has_default(member: &Value) -> bool {
    let inner = &member["inner"];
    inner["function"]["has_body"] == true
        || !inner["assoc_const"]["value"].is_null()
        || !inner["assoc_type"]["type"].is_null()
}
