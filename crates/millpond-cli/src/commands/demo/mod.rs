//! `millpond demo`: an order service under generated traffic and real faults.
//!
//! [`service`] is the part to copy, and knows nothing of the rest. [`traffic`] plays its customers,
//! [`faults`] breaks it, [`tour`] says when, and [`narrator`] tells what the registry makes of it.

mod calibrate;
mod closing;
mod faults;
mod narrator;
mod service;
mod tour;
mod traffic;
mod waiting;

use std::fmt::Display;
use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use clap::Args;
use millpond::BoxError;
use millpond_ops::{Admin, Registry, parse_duration};
use signal_hook::consts::{SIGINT, SIGTERM};
use tracing_subscriber::util::SubscriberInitExt;

use crate::failure::{Exit, Failure};
use crate::options::Options;
use crate::report::Report;
use faults::Scenario;
use narrator::Narrator;
use service::Service;
use tour::Tour;
use traffic::Traffic;

#[derive(Debug, Args)]
pub(crate) struct Demo {
    /// Where to serve the console and the admin API; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7878", value_parser = address)]
    listen: SocketAddr,
    /// Stop after this long, such as 90s [default: at Ctrl-C]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    duration: Option<Duration>,
    /// Inject this fault alone, and leave it on [default: tour them all]
    #[arg(long, value_name = "NAME", ignore_case = true)]
    scenario: Option<Scenario>,
}

impl Demo {
    pub(super) fn run(self, options: &Options) -> Result<Report, Failure> {
        // With no subscriber, the faults that it injects would be logged in the midst of its story.
        tracing_subscriber::registry().init();
        let interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&interrupted))
                .map_err(cannot("listen for signals"))?;
        }
        let folder = tempfile::Builder::new().prefix("millpond-demo-").tempdir();
        let folder = folder.map_err(cannot("make a temporary folder"))?;
        let config = folder.path().join("millpond.toml");
        let (registry, service, traffic) =
            start(folder.path(), &config).map_err(cannot("start the service"))?;

        let token = fresh_token().map_err(cannot("make a token"))?;
        let address = Admin::new(&registry).token(&token).listen(self.listen).map_err(|error| {
            Failure::new(Exit::Refused, "io", error.to_string())
                .hint("choose another address with --listen; 127.0.0.1:0 picks a free port")
        })?;
        let mut narrator = Narrator::new(&registry, options.json);
        narrator.welcome(address, &token, &config);

        let until = self.duration.unwrap_or(Duration::MAX);
        let tour = Tour::new(&registry, &service, &traffic, &mut narrator, &interrupted, until);
        tour.run(self.scenario).map_err(cannot("run the demo"))
    }
}

fn start(folder: &Path, config: &Path) -> Result<(Registry, Service, Traffic), BoxError> {
    let fit = calibrate::to_this_machine()?;
    fs::write(config, service::config(fit.cpus))?;
    let registry = Registry::from_file(config)?;
    let service = Service::start(&registry, fit.store, fit.passwords, folder)?;
    Ok((registry, service, Traffic::new(fit.rates)))
}

fn fresh_token() -> Result<String, getrandom::Error> {
    Ok(format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?))
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let numeric = text.strip_prefix("localhost:").map(|port| format!("127.0.0.1:{port}"));
    let address = numeric.as_deref().unwrap_or(text).parse();
    address.map_err(|_| "give an IP address or localhost, and a port, such as 127.0.0.1:7878")
}

fn cannot<E: Display>(what: &str) -> impl Fn(E) -> Failure {
    move |error| Failure::new(Exit::Refused, "io", format!("cannot {what}: {error}"))
}
