//! Tells the program's frames from the plumbing, and says in a phrase where a stack is.

use crate::{StackFrame, StackGroup};

/// The crates that a task passes through on its way to blocking, and that are never the reason.
const PLUMBING: [&str; 18] = [
    "alloc",
    "core",
    "crossbeam_channel",
    "futures_executor",
    "futures_util",
    "lock_api",
    "millpond",
    "millpond_store",
    "mio",
    "nix",
    "parking_lot",
    "parking_lot_core",
    "rayon",
    "rayon_core",
    "socket2",
    "std",
    "tokio",
    "tracing",
];
const SYSTEM_LIBRARIES: [&str; 5] = ["libc.", "libc-", "libpthread", "ld-", "[vdso]"];
/// Parts of the names of the functions in which a thread waits for a lock.
const LOCKS: [&str; 5] = ["mutex", "rwlock", "lll_lock_wait", "lock_contended", "lock_slow"];
/// The functions into which a task's own code is inlined.
const TASK_BEGINNINGS: [&str; 5] = [
    "core::ops::function::FnOnce::call_once{{vtable.shim}}",
    "millpond::pool::",
    "millpond::task::closure::",
    "millpond::task::record::",
    "millpond::task::run::",
];
const MAX_FRAMES: usize = 64;

pub(super) const LOCK_WAIT: &str = "waiting for a lock";
const STRIPPED: &str = "the program has no symbols; build it without `strip`, or give the offsets \
    to `addr2line` with a copy that has them";
const CUT: &str = "only the innermost 64 frames are kept";
const INLINED: &str = "the task's own functions were inlined; with `debug = \"line-tables-only\"` \
    in the release profile they have names and lines";

/// Whether a function belongs to one of the [`PLUMBING`] crates or to the system.
pub(super) fn is_plumbing(function: Option<&str>, file: Option<&str>, module: &str) -> bool {
    if SYSTEM_LIBRARIES.iter().any(|library| module.starts_with(library)) {
        return true;
    }
    match (function.filter(|name| is_path(name)), file) {
        (Some(path), _) => crates_of(path).all(|name| PLUMBING.contains(&name)),
        // With only line tables, an inlined function has a bare name, and its file says whose it is.
        (None, Some(file)) => {
            file.contains("library/") && (file.contains("/rust") || file.starts_with("library/"))
                || package_of(file).is_some_and(|name| PLUMBING.contains(&name.as_str()))
        }
        // What is left is C code, or has no symbol.
        (None, None) => function.is_some_and(|name| name.starts_with("__") || name == "syscall"),
    }
}

fn is_path(name: &str) -> bool {
    name.starts_with('<') || name.split('<').next().is_some_and(|head| head.contains("::"))
}

/// The crate of `a::f`, or those of the type and the trait in `<a::T as b::Trait>::f`.
fn crates_of(path: &str) -> impl Iterator<Item = &str> {
    let sides = path.splitn(if path.starts_with('<') { 2 } else { 1 }, " as ");
    sides.filter_map(|side| {
        let (head, _) = side.split_once("::")?;
        head.rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_').next()
    })
}

/// `parking_lot`, from `…/parking_lot-0.12.3/src/raw_mutex.rs`.
fn package_of(file: &str) -> Option<String> {
    let folder = file.rsplit_once("/src/")?.0.rsplit('/').next()?;
    let is_version = |part: &str| part.starts_with(|first: char| first.is_ascii_digit());
    Some(folder.split('-').take_while(|part| !is_version(part)).collect::<Vec<_>>().join("_"))
}

/// A group that has no threads yet. `activity` is what the kernel says that they are doing.
pub(super) fn group(
    mut frames: Vec<StackFrame>,
    is_guess: bool,
    activity: Option<&str>,
) -> StackGroup {
    let own = frames.iter().position(|frame| !frame.is_plumbing);
    let of_pool = frames.iter().position(is_where_tasks_begin);
    let end = frames.iter().rposition(|frame| !frame.is_plumbing).or(of_pool);
    let length = end.map_or(frames.len(), |last| last + 1);
    frames.truncate(length.min(MAX_FRAMES));

    let called = &frames[..own.or(of_pool).unwrap_or(frames.len()).min(frames.len())];
    let waits_for_lock = called.iter().filter_map(|frame| frame.function.as_ref()).any(|name| {
        let name = name.to_lowercase();
        LOCKS.iter().any(|lock| name.contains(lock))
    });
    let chosen = own.and_then(|own| frames.get(own)).or(called.last());
    let activity = if waits_for_lock { Some(LOCK_WAIT) } else { activity };
    let within = chosen.map(|frame| format!("in {frame}{}", caller_in_task(&frames, frame)));
    let parts: Vec<&str> = within.as_deref().into_iter().chain(activity).collect();
    let guess = if is_guess { " (a guess)" } else { "" };
    let note = match chosen {
        Some(frame) if frame.function.is_none() => Some(STRIPPED),
        _ if length > MAX_FRAMES => Some(CUT),
        _ if own.is_none() && !is_guess => Some(INLINED),
        _ => None,
    };
    StackGroup {
        place: parts.join(", ") + guess,
        function: chosen.and_then(|frame| frame.function.clone()),
        waits_for_lock,
        is_guess,
        note: note.map(str::to_owned),
        frames,
        threads: Vec::new(),
    }
}

fn is_where_tasks_begin(frame: &StackFrame) -> bool {
    let is_ours = |name: &str| {
        let name = name.trim_start_matches('<');
        TASK_BEGINNINGS.iter().any(|beginning| name.starts_with(beginning))
    };
    frame.function.as_deref().is_some_and(is_ours)
}

/// If `blocked` is in another crate than the task, such as a driver, this names where the task's
/// own crate called it.
fn caller_in_task(frames: &[StackFrame], blocked: &StackFrame) -> String {
    fn crate_of(frame: &StackFrame) -> Option<&str> {
        let path = frame.function.as_deref().filter(|name| is_path(name) && !frame.is_plumbing)?;
        crates_of(path).find(|name| !PLUMBING.contains(name))
    }
    let Some(task) = frames.iter().rev().find_map(crate_of) else { return String::new() };
    let is_elsewhere = crate_of(blocked).is_some_and(|name| name != task);
    let caller = frames.iter().find(|frame| is_elsewhere && crate_of(frame) == Some(task));
    caller.map(|frame| format!(" under {frame}")).unwrap_or_default()
}

/// A group with no stack, and with no threads yet.
pub(super) fn group_without(why: Option<String>, activity: Option<&str>) -> StackGroup {
    StackGroup {
        place: activity.unwrap_or("in an unknown place").to_owned(),
        function: None,
        waits_for_lock: false,
        frames: Vec::new(),
        is_guess: false,
        note: why,
        threads: Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(functions: &[&str]) -> StackGroup {
        let frame = |name: &&str| StackFrame {
            function: Some((*name).to_owned()).filter(|name| !name.is_empty()),
            location: None,
            module: "shop".to_owned(),
            offset: 0x40,
            is_plumbing: is_plumbing(Some(*name).filter(|it| !it.is_empty()), None, "shop"),
        };
        group(functions.iter().map(frame).collect(), false, Some("reading a socket"))
    }

    const READ: &str = "<std::net::tcp::TcpStream as std::io::Read>::read";
    const POOL: &str = "millpond::task::closure::call";

    #[test]
    fn the_place_is_the_innermost_function_that_is_not_plumbing() {
        let group =
            place(&["__libc_recv", READ, "shop::db::reply", "shop::main::{{closure}}", POOL]);
        assert_eq!(group.place, "in shop::db::reply, reading a socket");
        assert_eq!((group.frames.len(), group.note), (4, None));
    }

    #[test]
    fn a_drivers_function_comes_with_the_programs_own_caller() {
        let driver = "<redis::Connection as std::io::Read>::read";
        let group = place(&[READ, driver, "redis::get", "shop::cart::load", "shop::handle", POOL]);
        assert_eq!(group.place, format!("in {driver} under shop::cart::load, reading a socket"));
    }

    #[test]
    fn a_task_that_was_inlined_whole_is_placed_by_what_it_called() {
        let group = place(&["__libc_recv", READ, POOL, "millpond::pool::worker::run"]);
        assert_eq!((group.function.as_deref(), group.note.as_deref()), (Some(READ), Some(INLINED)));
    }

    #[test]
    fn the_shim_of_a_boxed_closure_and_the_inside_of_a_join_are_not_places() {
        let (shim, join) = (
            "core::ops::function::FnOnce::call_once{{vtable.shim}}",
            "millpond::handle::Handle<T>::join",
        );
        let group = place(&["syscall", "millpond::task::latch::Latch::wait", join, shim, POOL]);
        assert_eq!(group.function.as_deref(), Some(join));
    }

    #[test]
    fn a_stack_that_is_cut_says_so() {
        let group = place(&["shop::descend"; 100]);
        assert_eq!((group.frames.len(), group.note.as_deref()), (MAX_FRAMES, Some(CUT)));
    }

    #[test]
    fn a_stripped_program_is_placed_by_its_offset() {
        let group = place(&["__libc_recv", "", ""]);
        assert_eq!(group.place, "in shop+0x40, reading a socket");
        assert_eq!(group.note.as_deref(), Some(STRIPPED));
    }

    #[test]
    fn only_a_lock_below_the_program_counts_as_a_wait_for_one() {
        let lock = "std::sys::sync::mutex::futex::Mutex::lock_contended";
        assert!(place(&["syscall", lock, "shop::save"]).waits_for_lock);
        assert!(!place(&[READ, "shop::with_mutex"]).waits_for_lock);
    }

    #[test]
    fn an_inlined_function_with_a_bare_name_is_known_by_its_file() {
        let is_so = |file| is_plumbing(Some("lock<shop::Cart>"), Some(file), "shop");
        assert!(is_so("/rustc/5980/library/std/src/sync/poison/mutex.rs"));
        assert!(is_so("/deps/parking_lot-0.12.3/src/raw_mutex.rs"));
        assert!(!is_so("/build/shop/src/library/cart.rs"));
    }
}
