//! Real registries with their admin servers.

use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, Stdio};
use std::{env, fs, thread};

use millpond::ManualClock;
use millpond_ops::{Admin, Registry};
use serde_json::Value as Json;
use tempfile::TempDir;

use super::{Run, millpond};

pub(crate) const TOKEN: &str = "token-of-the-tests";
const SERVE: &str = "MILLPOND_TEST_SERVE";

pub(crate) const CONFIG: &str = r#"
[defaults]
keep_alive = "90s"

[pools.orders]
threads = 4
queue_capacity = 200
bounds = { max_threads = [1, 64] }

[limiters.db]
concurrency = 20
"#;

const ADMIN: &str = r#"
[admin]
listen = "127.0.0.1:0"
token_env = "ORDERS_ADMIN_TOKEN"

[history]
file = "history.jsonl"
"#;

fn config_file(text: &str) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("millpond.toml");
    fs::write(&file, text).unwrap();
    (folder, file)
}

/// `Registry::from_file` in a process of its own.
pub(crate) struct Service {
    process: Child,
    pub(crate) url: String,
    pub(crate) file: PathBuf,
    _folder: TempDir,
}

impl Service {
    /// A test must call this first: the process is the same test, run again as far as here.
    pub(crate) fn start() -> Self {
        if let Some(file) = env::var_os(SERVE) {
            serve(file.as_ref());
        }
        let (folder, file) = config_file(&format!("{CONFIG}{ADMIN}"));
        let (process, url) = spawn(&file);
        Self { process, url, file, _folder: folder }
    }

    /// Kills it with no warning, and starts another on a new port.
    pub(crate) fn restart(&mut self) {
        self.kill();
        (self.process, self.url) = spawn(&self.file);
    }

    fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    #[track_caller]
    pub(crate) fn run(&self, args: &[&str]) -> Run {
        Run::of(&mut millpond(&self.url, args))
    }

    #[track_caller]
    pub(crate) fn status(&self, name: &str) -> Json {
        self.run(&["status", name, "--json"]).json(0)
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.kill();
    }
}

fn spawn(file: &Path) -> (Child, String) {
    let mut process = Command::new(env::current_exe().unwrap())
        .args([thread::current().name().unwrap(), "--exact", "--nocapture"])
        .env(SERVE, file)
        .env("ORDERS_ADMIN_TOKEN", TOKEN)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(process.stdout.take().unwrap()).lines().map(Result::unwrap);
    let url = lines.find_map(|line| Some(line.split_once("listening on ")?.1.to_owned()));
    (process, url.expect("the service did not start"))
}

/// Until its parent is gone, which closes its input.
fn serve(file: &Path) -> ! {
    let registry = Registry::from_file(file).unwrap();
    let _in_use = (registry.pool("orders").unwrap(), registry.limiter("db").unwrap());
    println!("listening on http://{}", registry.admin_address().unwrap());
    io::copy(&mut io::stdin(), &mut io::sink()).unwrap();
    process::exit(0)
}

/// A registry in this process, whose seconds the test ticks.
pub(crate) struct Manual {
    pub(crate) registry: Registry,
    pub(crate) url: String,
    _folder: TempDir,
}

impl Manual {
    pub(crate) fn start() -> Self {
        Self::with(|admin| admin.token(TOKEN))
    }

    pub(crate) fn with(admin: impl FnOnce(Admin) -> Admin) -> Self {
        let (folder, file) = config_file(CONFIG);
        let registry =
            Registry::builder().file(file).clock(&ManualClock::default()).build().unwrap();
        let address = admin(Admin::new(&registry)).listen(([127, 0, 0, 1], 0).into()).unwrap();
        Self { registry, url: format!("http://{address}"), _folder: folder }
    }

    #[track_caller]
    pub(crate) fn run(&self, args: &[&str]) -> Run {
        Run::of(&mut millpond(&self.url, args))
    }
}
