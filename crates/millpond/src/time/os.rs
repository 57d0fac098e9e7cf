//! What only the operating system knows about a thread's time. Linux has it; elsewhere CPU time
//! is unknown and sleeps keep their default precision.

pub(crate) use imp::{CpuClock, with_sharp_sleeps};

#[cfg(all(target_os = "linux", not(any(loom, miri, millpond_portable))))]
#[allow(unsafe_code)]
mod imp {
    use std::mem::MaybeUninit;
    use std::time::Duration;

    /// The CPU time of one thread, readable from any other while that thread lives.
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct CpuClock(libc::clockid_t);

    impl CpuClock {
        pub(crate) const SUPPORTED: bool = true;

        pub(crate) fn of_this_thread() -> Option<Self> {
            // SAFETY: `pthread_self` has no preconditions.
            let thread = unsafe { libc::pthread_self() };
            let mut id: libc::clockid_t = 0;
            // SAFETY: `thread` is the calling thread, so it is alive, and `id` is writable.
            let status = unsafe { libc::pthread_getcpuclockid(thread, &raw mut id) };
            (status == 0).then_some(Self(id))
        }

        pub(crate) fn read(self) -> Option<Duration> {
            let mut time = MaybeUninit::<libc::timespec>::zeroed();
            // SAFETY: `time` is writable, and an id that is no longer valid only gives an error.
            let status = unsafe { libc::clock_gettime(self.0, time.as_mut_ptr()) };
            // SAFETY: a `timespec` is integers, for which zeroes are valid.
            let time = unsafe { time.assume_init() };
            let time = Duration::new(time.tv_sec.try_into().ok()?, time.tv_nsec.try_into().ok()?);
            (status == 0).then_some(time)
        }
    }

    /// Stops the kernel from stretching the sleeps in `f` by up to 50 µs to batch wake-ups.
    pub(crate) fn with_sharp_sleeps(f: impl FnOnce()) {
        const THREAD_DEFAULT: libc::c_ulong = 0;
        // SAFETY: this option takes one integer and changes only the calling thread's timers.
        let set_slack =
            |nanos: libc::c_ulong| unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, nanos) };
        set_slack(1);
        f();
        set_slack(THREAD_DEFAULT);
    }
}

#[cfg(not(all(target_os = "linux", not(any(loom, miri, millpond_portable)))))]
mod imp {
    use std::time::Duration;

    #[derive(Clone, Copy, Debug)]
    pub(crate) struct CpuClock;

    impl CpuClock {
        pub(crate) const SUPPORTED: bool = false;

        pub(crate) fn of_this_thread() -> Option<Self> {
            None
        }

        pub(crate) fn read(self) -> Option<Duration> {
            None
        }
    }

    pub(crate) fn with_sharp_sleeps(f: impl FnOnce()) {
        f();
    }
}
