use millpond_ops::Format::{Json, Toml, Yaml};

use super::{parse, refusal};

#[test]
fn every_format_gives_the_same_config_also_with_a_bom_and_crlf() {
    let toml = "[pools.a]\nthreads = 8\nwhen_full = 'wait 1s'\nrun_timeout = 'none'\n[pools.b]\n";
    let yaml = "---\npools:\n  a:\n    <<: {threads: 2}\n    threads: '8'\n    \
                when_full: {wait: 1s}\n    run_timeout: ~\n  b:\n---\n";
    let json = r#"{"$schema": "s", "pools": {"b": {},
        "a": {"when_full": "wait 1000ms", "run_timeout": null, "threads": 8}}}"#;
    for (text, format) in [(toml, Toml), (yaml, Yaml), (json, Json)] {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(parse(text, format), parse(toml, Toml));
        assert_eq!(parse(&windows, format), parse(toml, Toml));
    }
    assert_ne!(parse(&toml.replace('8', "9"), Toml), parse(toml, Toml));
}

#[test]
fn a_null_section_is_absent_and_an_empty_one_is_not() {
    let with = |section: &str| parse(&format!("pools:\n  a:\n{section}\n"), Yaml);
    for section in ["defaults", "limiters", "jobs", "admin", "history", "fleet", "notify"] {
        for null in ["null", "~", ""] {
            assert_eq!(with(&format!("{section}: {null}")), with(""), "{section}: {null}");
        }
    }
    assert_eq!(parse(r#"{"pools": {"a": {}}, "admin": null}"#, Json), with(""));
    assert_eq!(with("admin: {}"), parse("[pools.a]\n[admin]", Toml));
    assert_ne!(with("admin: {}"), with(""));
}

#[test]
fn a_budget_is_read_like_any_other_count() {
    let document =
        |n: &str| format!("limiters: {{db: }}\nfleet: {{name: a, budgets: {{db: {n}}}}}");
    for thousand in ["1_000", "1000.0", "1e+03", "'1000'"] {
        assert_eq!(parse(&document(thousand), Yaml), parse(&document("1000"), Yaml));
    }
    for (wrong, cause) in [("'1,000'", "ambiguous"), ("0", "from 1"), ("unbounded", "from 1")] {
        let error = refusal(&document(wrong), Yaml);
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn what_could_never_start_is_found_with_no_service() {
    let fleet = |name: &str| {
        format!("[pools.orders]\n[limiters.db]\n[fleet]\nname = 'a'\nbudgets.{name} = 4")
    };
    assert!(refusal(&fleet("orders"), Toml).contains("is a pool"));
    let warnings = parse(&fleet("dbs"), Toml).warnings();
    assert!(warnings[0].contains("did you mean \"db\""), "{warnings:?}");
    let tokens = "[admin]\ntoken_env = 'TOKEN'\nread_token_env = 'TOKEN'";
    assert!(refusal(tokens, Toml).contains("another variable"));
}

#[test]
fn a_mistake_is_named_with_its_line_key_and_fix() {
    for (line, fix) in [
        ("max_thread = 4", "`max_threads`"),
        ("maximumPoolSize = 4", "`max_threads`"),
        ("rejectedHandlerType = 'x'", "`when_full`"),
        ("when_full = 'AbortPolicy'", "\"reject\""),
        ("when_full = 'wait'", "how long"),
        ("concurrency = 4", "a limiter's key"),
        ("keep_alive = 60", "\"60s\""),
        ("keep_alive = '1,500ms'", "comma"),
        ("queue_capacity = 1.000", "ambiguous"),
        ("queue_timeout = 0", "\"none\""),
        ("max_threads = 0", "at least 1"),
        ("threads = 2\nbounds.max_threads = [4, 64]", "outside the bounds [4, 64]"),
        ("when_full = 'caller-runs'\nserial = true", "serial pool"),
    ] {
        let error = refusal(&format!("[pools.a]\n{line}"), Toml);
        let key = line.split(' ').next().unwrap();
        assert!(error.starts_with(&format!("c:2: pools.a.{key}: ")), "{error}");
        assert!(error.contains(fix), "{error}");
    }
}

#[test]
fn a_wrong_or_oversized_document_is_refused_with_its_cause() {
    let deep = "[".repeat(50_000);
    let many: String = (0..1001).map(|n| format!("[pools.p{n}]\n")).collect();
    let typos: String = (0..30).map(|n| format!("k{n} = 1\n")).collect();
    let aliases = format!("a: &a 1\nb: [{}]", "*a,".repeat(2001));
    let bomb: String =
        (1..10).map(|n| format!("k{n}: &k{n} [{}]\n", format!("*k{},", n - 1).repeat(9))).collect();
    for (text, format, cause) in [
        ("# nothing", Toml, "empty"),
        ("# nothing", Yaml, "empty"),
        ("{}", Json, "empty"),
        ("[pools.a]\nthreads =\u{a0}1", Toml, "no-break space"),
        ("defaults:\n  threads:\u{a0}1", Yaml, "no-break space"),
        ("[pool.a]", Toml, "[pools.NAME]"),
        ("[pools.a]\n[pools.a]", Toml, "c:2: pools.a: not valid TOML: duplicate"),
        ("pools:\n a:\n a:", Yaml, "c:3: pools.a: duplicate"),
        ("{\"pools\": {},\n\"pools\": {}}", Json, "c:2: pools: duplicate"),
        ("pools:\n a:\n  run_timeout:\n", Yaml, "no value"),
        ("[pools.a]\n[limiters.a]", Toml, "this name too"),
        ("[admin]\nlisten = '0.0.0.0:1'", Toml, "token_env"),
        (&"#".repeat((1 << 20) + 1), Toml, "1 MiB"),
        (&format!("a = {deep}"), Toml, "nested deeper"),
        (&deep, Yaml, "nested deeper"),
        (&deep, Json, "nested deeper"),
        (&many, Toml, "limit of 1000"),
        (&typos, Toml, "and more"),
        (&aliases, Yaml, "limit of 2000"),
        (&format!("k0: &k0 x\n{bomb}"), Yaml, "aliases expand"),
    ] {
        let error = refusal(text, format);
        assert!(error.contains(cause), "{cause}: {error}");
    }
}

#[test]
fn errors_repeat_no_secret_and_no_control_character() {
    for (text, format) in [
        ("[admin]\ntoken = 's3cr3t'\ntoken_env = 's3cr3t'\nlisten = 's3cr3t'", Toml),
        ("[admin]\ntoken = s3cr3t", Toml),
        ("[pools.\"\\u001b[2J\"]", Toml),
        ("https://chat.example/s3cr3t: 1\nadmin: {hosts: a/s3cr3t}", Yaml),
        ("admin: *s3cr3t", Yaml),
        (r#"{"defaults": {"when_full": "s3cr3t", "\u001b": 1}}"#, Json),
    ] {
        let error = refusal(text, format);
        assert!(!error.contains("s3cr3t") && !error.contains('\u{1b}'), "{error}");
    }
}

#[test]
fn lint_warns_of_an_unbounded_queue_an_unreachable_max_and_dropped_tasks() {
    let pool = "[defaults]\ncore_threads = 2\nmax_threads = 8\n[pools.a]\ncritical = true\n";
    assert!(parse(pool, Toml).warnings().is_empty());
    assert!(parse(&format!("{pool}serial = true"), Toml).warnings().is_empty());
    let risky = format!("{pool}queue_capacity = 'unbounded'\nwhen_full = 'discard'");
    let [queue, max, drops] = parse(&risky, Toml).warnings().try_into().unwrap();
    assert!(queue.contains("unbounded") && max.contains("unreachable") && drops.contains("drops"));
}
