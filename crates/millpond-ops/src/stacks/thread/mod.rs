//! What the kernel tells of one of this process's threads. Where there is no `/proc`, it is nothing.

#[cfg(target_os = "linux")]
mod calls;

use std::time::Duration;
use std::{fs, io};

const NOT_DUMPABLE: &str = "the process is not dumpable, as after a change of user or with file \
    capabilities; `prctl(PR_SET_DUMPABLE, 1)` makes it so";
/// What stands between an activity and the address that it is about.
pub(super) const PEER: &str = " (peer ";
const NO_REGISTERS: &str = "this kernel does not say where a thread is blocked";

/// All that the kernel keeps of a blocked thread's registers for others to see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Registers {
    pub(super) stack_pointer: u64,
    pub(super) program_counter: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wait {
    /// It is on a core, or ready for one.
    None,
    /// It is not known where it waits, for this reason.
    Hidden(&'static str),
    /// `call` is the system call's number and first argument. It is `None` in a page fault.
    Blocked { call: Option<(i64, u64)>, registers: Registers },
}

/// A thread at one moment.
pub(super) struct Sight {
    id: u32,
    pub(super) state: String,
    pub(super) wait: Wait,
    pub(super) kernel_function: Option<String>,
    pub(super) core_wait: Option<Duration>,
    /// How often it has left a core.
    switches: u64,
    /// What it is doing, and the other end if that is a socket.
    doing: Option<(String, Option<String>)>,
}

/// A thread's name, in `status`, can be any bytes.
fn read(id: u32, file: &str) -> io::Result<String> {
    let bytes = fs::read(format!("/proc/self/task/{id}/{file}"))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

impl Sight {
    pub(super) fn of(id: u32) -> Option<Self> {
        let kernel_function = read(id, "wchan").ok().filter(|name| !matches!(&**name, "" | "0"));
        let times = read(id, "schedstat").unwrap_or_default();
        let core_wait = times.split(' ').nth(1).and_then(|nanos| nanos.parse().ok());
        let (state, switches) = status(id)?;
        let wait = if state == "running" { Wait::None } else { wait(id) };
        let doing = match wait {
            Wait::None => Some(("running".to_owned(), None)),
            Wait::Hidden(_) => None,
            Wait::Blocked { call: None, .. } => Some(("waiting for memory".to_owned(), None)),
            #[cfg(target_os = "linux")]
            Wait::Blocked { call: Some((number, first)), .. } => Some(calls::doing(number, first)),
            #[cfg(not(target_os = "linux"))]
            Wait::Blocked { .. } => None,
        };
        let core_wait = core_wait.map(Duration::from_nanos);
        Some(Self { id, state, wait, kernel_function, core_wait, switches, doing })
    }

    /// Whether the thread has stayed blocked since. One that has run is either still running, or
    /// has left its core once more.
    pub(super) fn is_still_true(&self) -> bool {
        wait(self.id) == self.wait
            && status(self.id).is_some_and(|(_, switches)| switches == self.switches)
    }

    /// `reading a socket`.
    pub(super) fn activity(&self) -> Option<String> {
        self.doing.as_ref().map(|(activity, _)| activity.clone())
    }

    /// `reading a socket (peer 10.0.0.7:5432)`.
    pub(super) fn waits_on(&self) -> Option<String> {
        match self.doing.as_ref().filter(|_| self.wait != Wait::None)? {
            (activity, Some(peer)) => Some(format!("{activity}{PEER}{peer})")),
            (activity, None) => Some(activity.clone()),
        }
    }
}

/// The state in words, and the number of context switches.
fn status(id: u32) -> Option<(String, u64)> {
    let status = read(id, "status").ok()?;
    let field = |name: &str| status.lines().find_map(|line| line.strip_prefix(name));
    let state = field("State:")?.split_once('(')?.1.strip_suffix(')')?;
    let counts = ["voluntary_ctxt_switches:", "nonvoluntary_ctxt_switches:"].into_iter();
    let switches = counts.filter_map(|name| field(name)?.trim().parse::<u64>().ok()).sum();
    Some((state.to_owned(), switches))
}

fn wait(id: u32) -> Wait {
    match read(id, "syscall") {
        Ok(line) if line.starts_with("running") => Wait::None,
        Ok(line) => blocked(&line).unwrap_or(Wait::Hidden(NO_REGISTERS)),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Wait::Hidden(NOT_DUMPABLE),
        Err(_) => Wait::Hidden(NO_REGISTERS),
    }
}

/// The line is the call's number, its six arguments and the two registers. Outside a call, the
/// number is -1 and there are no arguments.
fn blocked(line: &str) -> Option<Wait> {
    let (number, rest) = line.split_once(' ')?;
    let hex = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
    let words: Vec<u64> = rest.split_whitespace().map(hex).collect::<Option<_>>()?;
    let [ref arguments @ .., stack_pointer, program_counter] = words[..] else { return None };
    let call = number.parse().ok().zip(arguments.first().copied());
    Some(Wait::Blocked { call, registers: Registers { stack_pointer, program_counter } })
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::sync::mpsc;
    use std::thread;

    use super::*;

    fn once_blocked(id: u32) -> Sight {
        loop {
            let sight = Sight::of(id).unwrap();
            if matches!(sight.wait, Wait::Blocked { .. }) && sight.is_still_true() {
                return sight;
            }
            thread::yield_now();
        }
    }

    #[test]
    fn a_thread_that_has_run_and_is_back_in_the_same_call_has_moved() {
        let ((poke, poked), (answer, answered)) = (mpsc::channel::<()>(), mpsc::channel());
        thread::spawn(move || {
            let entry = fs::read_link("/proc/thread-self").unwrap();
            let id: u32 = entry.file_name().unwrap().to_str().unwrap().parse().unwrap();
            while answer.send(id).is_ok() && poked.recv().is_ok() {}
        });
        let id = answered.recv().unwrap();
        let before = once_blocked(id);
        poke.send(()).unwrap();
        answered.recv().unwrap();
        assert_eq!(once_blocked(id).activity(), before.activity());
        assert!(!before.is_still_true());
    }
}
