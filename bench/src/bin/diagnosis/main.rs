//! How often the diagnosis is right about real pools under real faults, and whether its advice helps.
//! `docs/diagnosis.md` has the method.

mod backend;
mod callers;
mod case;
mod scenario;
mod service;
mod trial;

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::{env, fs, iter};

use clap::Parser;
use millpond::BoxError;

use crate::case::Case;
use crate::scenario::Scenario;
use crate::trial::Outcome;

/// Runs whose tasks only wait can share the machine.
const TOGETHER: usize = 60;

/// Injects faults into real pools, and counts how often the diagnosis names them.
#[derive(Parser)]
struct Options {
    /// Runs of each single fault.
    #[arg(long, default_value_t = 6)]
    each: usize,
    /// Runs of each pair of faults.
    #[arg(long, default_value_t = 3)]
    each_pair: usize,
    /// Runs of healthy, bursty load.
    #[arg(long, default_value_t = 60)]
    healthy: usize,
    /// Another seed gives other sizes, rates and noise.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Leaves out the runs of this case, such as CpuSaturated.
    #[arg(long, value_name = "CASE")]
    skip: Vec<String>,
    /// Writes each run's window to this folder.
    #[arg(long, value_name = "DIR")]
    record: Option<PathBuf>,
    /// Makes one run, in this process.
    #[arg(long, hide = true)]
    run: Option<usize>,
}

fn name(cases: &[Case]) -> String {
    cases.iter().map(|case| format!("{case:?}")).collect::<Vec<String>>().join("+")
}

impl Options {
    /// The faults of each run.
    fn runs(&self) -> Vec<Vec<Case>> {
        let singles = iter::repeat_n(Case::FAULTS, self.each).flatten().map(|case| vec![case]);
        let pairs = iter::repeat_n(Case::PAIRS, self.each_pair).flatten().map(Vec::from);
        singles.chain(pairs).chain(iter::repeat_n(vec![Case::Healthy], self.healthy)).collect()
    }

    fn scenario(&self, run: usize) -> Scenario {
        Scenario::draw(&self.runs()[run], self.seed << 32 | run as u64)
    }

    /// Each run has a process, whose CPU is its own. One that burns it is confined to a core.
    fn start(&self, run: usize, core: Option<usize>) -> Result<Child, BoxError> {
        let mut command = Command::new(core.map_or(env::current_exe()?, |_| "taskset".into()));
        if let Some(core) = core {
            command.args(["-c", &core.to_string()]).arg(env::current_exe()?);
        }
        command.args(env::args_os().skip(1)).args(["--run", &run.to_string()]);
        // Each run ends with tasks left, and says so.
        Ok(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?)
    }
}

fn main() -> Result<(), BoxError> {
    let options: Options = Options::parse();
    let runs: Vec<Vec<Case>> = options.runs();
    if let Some(run) = options.run {
        // With no subscriber, the failures that nobody reads would fill the pipe of standard error.
        tracing::subscriber::set_global_default(tracing_subscriber::registry())?;
        let (outcome, window) = trial::run(&options.scenario(run))?;
        if let Some(folder) = &options.record {
            fs::create_dir_all(folder)?;
            let file: PathBuf = folder.join(format!("{}-{run}.json", name(&runs[run])));
            fs::write(file, serde_json::to_vec(&window)?)?;
        }
        println!("{}", serde_json::to_string(&outcome)?);
        return Ok(());
    }

    let wanted = (0..runs.len()).filter(|run| !options.skip.contains(&name(&runs[*run])));
    let (burning, waiting): (Vec<usize>, Vec<usize>) =
        wanted.partition(|run| runs[*run] == [Case::CpuSaturated]);
    let cores: usize = std::thread::available_parallelism()?.get();
    let waves = waiting.chunks(TOGETHER).map(|wave| (wave, false));
    let mut results: Vec<(&[Case], Outcome)> = Vec::new();
    for (wave, confined) in waves.chain(burning.chunks(cores).map(|wave| (wave, true))) {
        let start = |(core, run): (usize, &usize)| options.start(*run, confined.then_some(core));
        let children = wave.iter().enumerate().map(start).collect::<Result<Vec<Child>, _>>()?;
        for (run, child) in wave.iter().zip(children) {
            let output = child.wait_with_output()?;
            let outcome: Outcome = serde_json::from_slice(&output.stdout).map_err(|_| {
                format!("run {run} failed: {}", String::from_utf8_lossy(&output.stderr))
            })?;
            if !is_right(&runs[*run], &outcome) || outcome.advice_did_harm() {
                let (said, scenario) = (serde_json::to_string(&outcome)?, options.scenario(*run));
                eprintln!("run {run}, {}: {said} {scenario:?}", name(&runs[*run]));
            }
            results.push((&runs[*run], outcome));
        }
    }
    report(&results);
    Ok(())
}

/// Of two faults, either may be the main cause.
fn is_right(cases: &[Case], outcome: &Outcome) -> bool {
    cases.iter().any(|case| case.cause() == outcome.cause) && !outcome.contradicted
}

fn report(results: &[(&[Case], Outcome)]) {
    let row = |label: &str, is_included: &dyn Fn(&[Case]) -> bool| {
        let runs = results.iter().filter(|(cases, _)| is_included(cases));
        let right: usize = runs.clone().filter(|(cases, outcome)| is_right(cases, outcome)).count();
        let advised = runs.clone().filter_map(|(_, outcome)| outcome.goodput);
        let [before, after] = [0, 1].map(|when| advised.clone().map(|it| it[when]).sum::<u64>());
        let harmed: usize = runs.clone().filter(|(_, outcome)| outcome.advice_did_harm()).count();
        let (runs, advised) = (runs.count(), advised.count());
        println!("| {label} | {right} of {runs} | {advised} | {harmed} | {before} → {after} |");
    };
    println!(
        "| Injected | Right | Changes advised | Harmful | Results in time |\n|---|---|---|---|---|"
    );
    for case in Case::FAULTS {
        row(&name(&[case]), &|cases| cases == [case]);
    }
    row("**One fault**", &|cases| cases.len() == 1 && cases != [Case::Healthy]);
    row("**Two faults**", &|cases| cases.len() == 2);
    row("**None**", &|cases| cases == [Case::Healthy]);
}
