//! Seeded mutations of good input. Each is read or refused in plain words, and none panics.

use std::{env, fs};

use fastrand::Rng;
use millpond_ops::{Change, Config, Format, Registry, parse_duration};

const TOML: &str = concat!(
    include_str!("../../examples/millpond.toml"),
    "\n[fleet]\nname = 'a'\nbudgets.db = 8\nlabels.zone = 'b'\n[jobs.mail.alerts]\n"
);
const YAML: &str = "defaults: &d\n  queue_capacity: 10\npools:\n  a:\n    <<: *d\n    threads: 2\n    \
    when_full: wait 1s\n    bounds: {max_threads: [1, 8]}\nlimiters:\n  b: {rate: 2.5, burst: 3}\n";
const JSON: &str =
    r#"{"pools": {"a": {"queue_bytes": "1 MiB", "run_timeout": "1m 30s", "alerts": {}}}}"#;
const WORDS: &[&str] = &[
    "0",
    "-1",
    "1e309",
    "NaN",
    "inf",
    "18446744073709551616",
    "9999999999",
    ".5",
    "none",
    "unbounded",
    "\"",
    "'",
    "[",
    "]",
    "{",
    "}",
    ",",
    ":",
    "=",
    ".",
    "#",
    "*d",
    "&d",
    "\n",
    "\r",
    "\t",
    " ",
    "\\",
    "%",
    "\u{0}",
    "\u{1b}",
    "\u{feff}",
    "\u{202e}",
    "é",
    "秒",
    "ms",
    "d",
    "wait ",
    "EiB",
    "${A}",
    "ßİ",
];

/// Calls `try_it` with mutations of `seeds`. `MILLPOND_FUZZ_SCALE` multiplies the `cases`.
pub(crate) fn fuzz(cases: u64, seeds: &[&str], try_it: impl Fn(&str) -> Result<(), String>) {
    let scale = env::var("MILLPOND_FUZZ_SCALE").map_or(1, |scale| scale.parse().unwrap());
    let mut verdicts = [0; 2];
    for case in 0..cases * scale {
        let mut random = Rng::with_seed(case);
        let mut text: Vec<char> = random.choice(seeds).unwrap().chars().collect();
        for _ in 0..random.u8(1..4) {
            let [at, from] = [(); 2].map(|()| random.usize(..=text.len()));
            let end = text.len().min(at + random.usize(..4));
            let new: Vec<char> = match random.u8(..4) {
                0 => Vec::new(),
                1 => text.iter().skip(from).take(random.usize(..40)).copied().collect(),
                _ => random.choice(WORDS).unwrap().chars().collect(),
            };
            text.splice(at..end, new);
        }
        let text = String::from_iter(text);
        let tried = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| try_it(&text)));
        let said = tried.unwrap_or_else(|_| panic!("it panicked on {text:?}")).err();
        verdicts[usize::from(said.is_some())] += 1;
        let is_plain =
            |said: &str| !said.is_empty() && !said.contains(['\u{0}', '\u{1b}', '\u{202e}']);
        assert!(said.as_deref().is_none_or(is_plain), "{said:?} for {text:?}");
    }
    assert!(verdicts[0] > 0 && verdicts[1] > 0, "{verdicts:?} were read and refused");
}

#[test]
fn config_files() {
    for (format, seed) in [(Format::Toml, TOML), (Format::Yaml, YAML), (Format::Json, JSON)] {
        Config::parse(seed, format, "seed").unwrap();
        fuzz(500, &[seed], |text| {
            Config::parse(text, format, "fuzz")
                .map(|config| drop(config.warnings()))
                .map_err(|e| e.to_string())
        });
    }
}

#[test]
fn durations() {
    fuzz(3000, &["1s", "1h 30m", "0.25ms", "PT5S", "2 days"], |text| {
        parse_duration(text).map(drop).map_err(|error| error.to_string())
    });
}

#[test]
fn live_changes() {
    let registry = Registry::builder().build().unwrap();
    registry.register(&millpond::Pool::builder("p").build().unwrap()).unwrap();
    registry.register_limiter(&millpond::Limiter::new("l", 1)).unwrap();
    let seeds = [
        "p|threads|8",
        "p|when_full|wait 1s",
        "p|queue_bytes|1.5 MiB",
        "p|keep_alive|5m",
        "l|rate|2.5",
    ];
    fuzz(3000, &seeds, |text| {
        let mut parts = text.split('|');
        let [name, key, value] = [(); 3].map(|()| parts.next().unwrap_or_default());
        registry
            .apply(Change::to(name).set(key, value).dry_run())
            .map(drop)
            .map_err(|e| e.to_string())
    });
}

#[test]
fn history_files() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("history.jsonl");
    // A file is refused only if none of its lines can be read.
    let whole = include_str!("../fixtures/history-1.jsonl");
    fuzz(60, &[whole, whole.split_inclusive('\n').next().unwrap()], |text| {
        fs::write(&path, text).unwrap();
        let registry =
            Registry::builder().history_file(&path).build().map_err(|e| e.to_string())?;
        registry
            .register(&millpond::Pool::builder("orders").build().unwrap())
            .map_err(|e| e.to_string())
    });
}
