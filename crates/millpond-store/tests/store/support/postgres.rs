//! A private PostgreSQL on a free loopback port. It needs only `std`, so any test can include it.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};
use std::{env, thread};

pub(crate) const USER: &str = "tester";

/// A running server. It ends, and its files go, when it is dropped or this process dies.
pub(crate) struct Postgres {
    daemon: Mutex<Option<Daemon>>,
    home: Home,
    port: u16,
    password: String,
    settings: Vec<String>,
}

impl Postgres {
    /// One server for all the tests that neither stop nor reconfigure it.
    pub(crate) fn shared() -> &'static Self {
        static SHARED: OnceLock<Postgres> = OnceLock::new();
        SHARED.get_or_init(|| Self::start_with(&["max_connections=400"]))
    }

    /// A server of the test's own, with default settings except for `fsync=off`.
    pub(crate) fn start() -> Self {
        Self::start_with(&[])
    }

    /// As `start`, with settings such as `max_connections=20`.
    pub(crate) fn start_with(settings: &[&str]) -> Self {
        let (home, password) = (Home::new(), format!("secret{:x}", random()));
        // MD5, because SCRAM's hashing is slow in a debug build.
        let mut initdb = home.command(program("initdb"));
        initdb.args(["--no-sync", "--auth=md5", "--encoding=UTF8", "--no-locale", "-U", USER]);
        output(initdb.arg("--pwfile").arg(home.write("password", &password)).arg("data"));

        let settings = settings.iter().map(|&setting| setting.to_owned()).collect();
        Self::serve(home, password, settings)
    }

    /// A streaming standby of this server, with the same password and settings. It replicates as
    /// `standby` through a loopback port: this server's own, or that of a proxy which makes it lag.
    pub(crate) fn standby(&self, through_port: u16) -> Self {
        let (home, password) = (Home::new(), self.password.clone());
        let source = format!(
            "host=127.0.0.1 port={through_port} user={USER} password={password} \
             application_name=standby sslmode=disable"
        );
        let mut backup = home.command(program("pg_basebackup"));
        backup.args(["--no-sync", "--checkpoint=fast", "--write-recovery-conf", "--pgdata=data"]);
        output(backup.arg("--dbname").arg(source));
        Self::serve(home, password, self.settings.clone())
    }

    /// Makes a standby the primary, and waits until it takes writes.
    pub(crate) fn promote(&self) {
        assert_eq!(sql(&self.url(), "SELECT pg_promote(true, 120)"), "t", "{}", self.log());
    }

    /// Starts a server on the folder `data` in `home`.
    fn serve(home: Home, password: String, settings: Vec<String>) -> Self {
        let mut server = Self { daemon: Mutex::new(None), home, port: 0, password, settings };
        let started = (0..5).any(|_| {
            server.port = free_port();
            server.launch()
        });
        assert!(started, "PostgreSQL did not start:\n{}", server.log());
        server
    }

    pub(crate) fn port(&self) -> u16 {
        self.port
    }

    pub(crate) fn password(&self) -> &str {
        &self.password
    }

    /// Its folder, which holds `data`.
    pub(crate) fn home(&self) -> &Home {
        &self.home
    }

    /// The URL of the database `postgres`. It has no query.
    pub(crate) fn url(&self) -> String {
        self.url_of("postgres")
    }

    pub(crate) fn url_of(&self, database: &str) -> String {
        format!("postgres://{USER}:{}@127.0.0.1:{}/{database}", self.password, self.port)
    }

    /// The URL of a new, empty database.
    pub(crate) fn database(&self) -> String {
        let name = format!("test_{:x}", random());
        sql(&self.url(), &format!("CREATE DATABASE {name} TEMPLATE template0"));
        self.url_of(&name)
    }

    pub(crate) fn log(&self) -> String {
        self.home.log()
    }

    /// Shuts down in good order, as `pg_ctl stop` does.
    pub(crate) fn stop(&self) {
        self.halt("INT");
    }

    /// Stops with no checkpoint, so that the next start has to recover.
    pub(crate) fn crash(&self) {
        self.halt("QUIT");
    }

    /// Starts again on the same port, after `stop` or `crash`.
    pub(crate) fn resume(&self) {
        assert!(self.launch(), "PostgreSQL did not start again:\n{}", self.log());
    }

    pub(crate) fn restart(&self) {
        self.stop();
        self.resume();
    }

    fn halt(&self, signal: &str) {
        self.daemon.lock().unwrap().take().expect("the server is running").stop(signal);
    }

    fn launch(&self) -> bool {
        let port = format!("port={}", self.port);
        let ours = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", &port];
        let mut arguments = vec!["-D", "data"];
        for setting in ours.into_iter().chain(self.settings.iter().map(String::as_str)) {
            arguments.extend(["-c", setting]);
        }
        let daemon = Daemon::start(&self.home, &program("postgres"), &arguments, "QUIT", || {
            let status = fs::read_to_string(self.home.path().join("data/postmaster.pid"));
            status.is_ok_and(|status| status.lines().any(|line| line.trim() == "ready"))
        });
        daemon.map(|daemon| *self.daemon.lock().unwrap() = Some(daemon)).is_some()
    }
}

/// Runs statements with `psql`, and gives their rows, one a line, with `|` between columns.
#[track_caller]
pub(crate) fn sql(url: &str, statements: &str) -> String {
    try_sql(url, statements).unwrap_or_else(|error| panic!("{statements}: {error}"))
}

/// As `sql`, with the server's complaint as the error.
pub(crate) fn try_sql(url: &str, statements: &str) -> Result<String, String> {
    let mut psql = Command::new(program("psql"));
    psql.args(["-XqAt", "-v", "ON_ERROR_STOP=1", url]).env("PGCLIENTENCODING", "UTF8");
    psql.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut psql = psql.spawn().expect("psql starts");
    let mut input = psql.stdin.take().unwrap();
    let output = thread::scope(|scope| {
        scope.spawn(move || input.write_all(statements.as_bytes()));
        psql.wait_with_output().unwrap()
    });
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

/// Finds a program in the folder that `MILLPOND_TEST_PROGRAMS` names, where Debian keeps servers,
/// or on the `PATH`.
pub(crate) fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let newest = versions.map(|version| version.path().join("bin")).max();
    let path = env::var_os("PATH").unwrap_or_default();
    let chosen = env::var_os("MILLPOND_TEST_PROGRAMS").map(PathBuf::from);
    let folders =
        chosen.into_iter().chain(newest).chain(env::split_paths(&path)).chain(["/usr/sbin".into()]);
    let found = folders.map(|folder| folder.join(name)).find(|program| program.is_file());
    found.unwrap_or_else(|| panic!("{name} is not installed"))
}

/// It is below the range for outgoing connections, so none takes it while its server is down.
pub(crate) fn free_port() -> u16 {
    let mut ports = std::iter::repeat_with(|| 10_000 + (random() % 20_000) as u16);
    ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

fn random() -> u64 {
    RandomState::new().hash_one(0)
}

/// Runs `command` to its end, and panics with its complaint if it fails.
#[track_caller]
pub(crate) fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// A server's temporary folder. Servers refuse to run as root, so root hands it to `nobody`.
pub(crate) struct Home {
    path: PathBuf,
    owner: Option<u32>,
}

impl Home {
    pub(crate) fn new() -> Self {
        let path = env::temp_dir().join(format!("millpond-test-{:x}", random()));
        fs::DirBuilder::new().mode(0o700).create(&path).unwrap();
        let owner = (path.metadata().unwrap().uid() == 0).then_some(65534);
        chown(&path, owner, owner).unwrap();
        Self { path, owner }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn write(&self, name: &str, text: &str) -> PathBuf {
        let file = self.path.join(name);
        fs::write(&file, text).unwrap();
        chown(&file, self.owner, self.owner).unwrap();
        file
    }

    /// A command that runs in the folder, as its owner.
    pub(crate) fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.path);
        if let Some(owner) = self.owner {
            command.uid(owner).gid(owner);
        }
        command
    }

    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.path.join("log")).unwrap_or_default()).into_owned()
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}

/// Runs a server until a signal's name arrives on standard input. If the input ends instead, the
/// test is over or dead: the server gets the signal `$0`, and its folder is removed.
const KEEPER: &str = r#"
    ("$@" & echo $! >pid; wait; rm pid) &
    read -r signal
    while kill -0 $! 2>/dev/null; do kill -s "${signal:-$0}" "$(cat pid)"; sleep 0.05; done
    [ "$signal" ] || rm -rf "$PWD"
"#;

/// A server that cannot outlive this process.
pub(crate) struct Daemon(Child);

impl Daemon {
    /// `None` if it exits before it `is_ready`. The signal `last` ends it at once.
    pub(crate) fn start(
        home: &Home,
        program: &Path,
        arguments: &[&str],
        last: &str,
        is_ready: impl Fn() -> bool,
    ) -> Option<Self> {
        let log = File::options().create(true).append(true).open(home.path.join("log")).unwrap();
        let pid = home.write("pid", "");
        let mut keeper = home.command("sh");
        // In a group of its own, it survives what kills the test.
        keeper.args(["-c", KEEPER, last]).arg(program).args(arguments).process_group(0);
        keeper.stdin(Stdio::piped()).stdout(log.try_clone().unwrap()).stderr(log);
        let daemon = Self(keeper.spawn().unwrap());
        let start = Instant::now();
        while !is_ready() {
            if !pid.exists() {
                daemon.stop(last);
                return None;
            }
            assert!(start.elapsed().as_secs() < 120, "{program:?} is not ready:\n{}", home.log());
            thread::sleep(Duration::from_millis(10));
        }
        Some(daemon)
    }

    /// Waits for it to end, and keeps its folder.
    pub(crate) fn stop(mut self, signal: &str) {
        writeln!(self.0.stdin.as_mut().unwrap(), "{signal}").unwrap();
    }
}

impl Drop for Daemon {
    /// `wait` closes the keeper's input first.
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}
