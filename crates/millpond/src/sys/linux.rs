//! Linux's system calls. Each writes only to memory that is local to the function that makes it.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

/// The CPU time of one thread, readable from any other while that thread lives.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CpuClock(libc::clockid_t);

impl CpuClock {
    pub(crate) const SUPPORTED: bool = true;

    pub(crate) fn of_this_thread() -> Option<Self> {
        let mut id: libc::clockid_t = 0;
        // SAFETY: the calling thread is alive, and `id` is writable.
        let status = unsafe { libc::pthread_getcpuclockid(this_thread(), &raw mut id) };
        (status == 0).then_some(Self(id))
    }

    pub(crate) fn read(self) -> Option<Duration> {
        let mut time = libc::timespec::default();
        // SAFETY: `time` is writable, and an id that is no longer valid only gives an error.
        let status = unsafe { libc::clock_gettime(self.0, &raw mut time) };
        let time = Duration::new(time.tv_sec.try_into().ok()?, time.tv_nsec.try_into().ok()?);
        (status == 0).then_some(time)
    }
}

/// The calling thread's id in the kernel.
pub(crate) fn thread_id() -> Option<u32> {
    thread_local! {
        // SAFETY: the call takes nothing and gives an integer.
        static ID: libc::c_long = unsafe { libc::syscall(libc::SYS_gettid) };
    }
    ID.with(|id| u32::try_from(*id).ok())
}

fn this_thread() -> libc::pthread_t {
    // SAFETY: `pthread_self` has no preconditions.
    unsafe { libc::pthread_self() }
}

/// Stops the kernel from stretching the sleeps in `f` by up to 50 µs to batch wake-ups.
pub(crate) fn with_sharp_sleeps(f: impl FnOnce()) {
    const THREAD_DEFAULT: libc::c_ulong = 0;
    // SAFETY: this option takes one integer and changes only the calling thread's timers.
    let set_slack = |nanos: libc::c_ulong| unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, nanos) };
    set_slack(1);
    f();
    set_slack(THREAD_DEFAULT);
}

/// Sleeps while `word` holds `value`, until [`wake_one`] or for at most `limit`, which is under a
/// second. It may also return for no reason.
pub(crate) fn sleep_while(word: &AtomicU32, value: u32, limit: Duration) {
    // Some platforms pad a `timespec` with private fields, so it cannot be written as a literal.
    let mut timeout = libc::timespec::default();
    timeout.tv_nsec += limit.subsec_nanos() as libc::c_long;
    let operation = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the kernel only reads `word` and `timeout`, and both outlive the call.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, value, &raw const timeout) };
}

/// Wakes one of the threads that are in [`sleep_while`] on `word`.
pub(crate) fn wake_one(word: &AtomicU32) {
    let operation = libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the kernel uses the address only as a key.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, 1) };
}

/// Where the stack has got to. It grows downwards.
///
/// AddressSanitizer keeps locals outside the stack, so the register is read where that is possible.
#[inline(never)]
pub(crate) fn stack_position() -> usize {
    cfg_select! {
        target_arch = "x86_64" => {
            let pointer: usize;
            // SAFETY: it only copies one register to another.
            unsafe { std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack)) };
            pointer
        }
        _ => {
            let local: u8 = 0;
            std::hint::black_box(ptr::from_ref(&local)).addr()
        }
    }
}

/// The lowest address of the calling thread's stack.
pub(crate) fn stack_floor() -> Option<usize> {
    let mut attributes = MaybeUninit::<libc::pthread_attr_t>::uninit();
    // SAFETY: the calling thread is alive, and `attributes` is writable.
    if unsafe { libc::pthread_getattr_np(this_thread(), attributes.as_mut_ptr()) } != 0 {
        return None;
    }
    let mut floor: *mut libc::c_void = ptr::null_mut();
    let mut size: usize = 0;
    // SAFETY: the call above initialised `attributes`, and the other two are writable.
    let status =
        unsafe { libc::pthread_attr_getstack(attributes.as_ptr(), &raw mut floor, &raw mut size) };
    // SAFETY: `attributes` is initialised, and is not used again.
    unsafe { libc::pthread_attr_destroy(attributes.as_mut_ptr()) };
    (status == 0).then_some(floor.addr())
}

/// A bit for each of 1,024 CPUs, as in `cpu_set_t`.
type CpuSet = [u64; 16];

/// Where and how urgently a thread runs. A new thread inherits this from the one that starts it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Scheduling {
    cpus: Option<CpuSet>,
    nice: libc::c_int,
    policy: libc::c_int,
    real_time_priority: libc::c_int,
}

impl Scheduling {
    pub(crate) fn of_this_thread() -> Self {
        Self::of(0)
    }

    /// The main thread's id is the process's.
    pub(crate) fn of_main_thread() -> Self {
        Self::of(std::process::id().cast_signed())
    }

    /// These calls name a single thread on Linux, and 0 is the calling one.
    fn of(thread: libc::pid_t) -> Self {
        let mut cpus: CpuSet = [0; _];
        // SAFETY: `cpus` is writable for the size given.
        let has_cpus = unsafe {
            libc::sched_getaffinity(thread, size_of::<CpuSet>(), cpus.as_mut_ptr().cast()) == 0
        };
        let mut real_time_priority: libc::c_int = 0;
        // SAFETY: the kernel's `sched_param` is one `int`, and this one is writable.
        unsafe { libc::syscall(libc::SYS_sched_getparam, thread, &raw mut real_time_priority) };
        // SAFETY: the call takes and gives only integers.
        let policy = unsafe { libc::syscall(libc::SYS_sched_getscheduler, thread) } as libc::c_int;
        // SAFETY: the call takes and gives only integers.
        let nice = unsafe { libc::getpriority(libc::PRIO_PROCESS, thread.cast_unsigned()) };
        Self { cpus: has_cpus.then_some(cpus), nice, policy, real_time_priority }
    }

    /// Gives the calling thread this scheduling, as far as the system allows. A thread without
    /// privileges can lower its priority but not raise it.
    pub(crate) fn adopt(&self) {
        if *self == Self::of_this_thread() {
            return;
        }
        if let Some(cpus) = &self.cpus {
            // SAFETY: `cpus` is readable for the size given.
            unsafe { libc::sched_setaffinity(0, size_of::<CpuSet>(), cpus.as_ptr().cast()) };
        }
        let parameters = &raw const self.real_time_priority;
        // SAFETY: the kernel's `sched_param` is one `int`, which it only reads.
        unsafe { libc::syscall(libc::SYS_sched_setscheduler, 0, self.policy, parameters) };
        // SAFETY: the call takes and gives only integers.
        unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, self.nice) };
    }
}
