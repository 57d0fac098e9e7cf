//! Runs one round of one contender in another process.
//!
//! A Rust contender gets a fresh process a round, so that it inherits no heap, thread or setting
//! from another. Either kind of child answers with one line of figures.

use std::env;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use super::Result;
use super::jdk::{Jdk, Jvm};
use crate::workload::{Contender, Program, Workload};

/// A round that takes this long has lost a task or a wake-up.
const HUNG_AFTER_SECONDS: u32 = 180;

pub enum Runner {
    Rust(Command),
    Java(Jvm),
}

impl Runner {
    pub fn start(workload: &Workload, contender: &Contender, jdk: Option<&Jdk>) -> Result<Self> {
        Ok(match &contender.program {
            Program::Rust(_) => {
                let mut command = Command::new(env::current_exe()?);
                command.args(["--measure", workload.name, contender.name]).stderr(Stdio::inherit());
                Self::Rust(command)
            }
            Program::Java(name, parameters) => {
                Self::Java(jdk.ok_or("no JDK")?.launch(contender.name, name, parameters)?)
            }
        })
    }

    pub fn round(&mut self) -> Result<Vec<f64>> {
        let line = match self {
            Self::Java(jvm) => jvm.round()?,
            Self::Rust(command) => {
                let output = command.output()?;
                if output.status.signal() == Some(libc::SIGALRM) {
                    return Err(format!("hung for {HUNG_AFTER_SECONDS} s").into());
                } else if !output.status.success() {
                    return Err(output.status.to_string().into());
                }
                String::from_utf8(output.stdout)?
            }
        };
        let figure = |word: &str| word.parse().map_err(|_| format!("printed {line:?}").into());
        line.split_whitespace().map(figure).collect()
    }
}

/// The child's side of [`Runner::Rust`].
pub fn measure_here(all: &[Workload], workload: &str, contender: &str) -> Result<()> {
    let mut contenders = all.iter().filter(|w| w.name == workload).flat_map(|w| &w.contenders);
    let Some(Program::Rust(round)) = contenders.find(|c| c.name == contender).map(|c| &c.program)
    else {
        return Err(format!("`{workload}` has no Rust contender `{contender}`; see --list").into());
    };
    die_after(HUNG_AFTER_SECONDS);
    let figures: Vec<_> = round().iter().map(f64::to_string).collect();
    println!("{}", figures.join(" "));
    Ok(())
}

/// Ends this process with `SIGALRM` if it is still alive then: a watchdog that needs no thread.
#[allow(unsafe_code)]
fn die_after(seconds: u32) {
    // SAFETY: `alarm` has no preconditions.
    unsafe { libc::alarm(seconds) };
}
