//! Cheap timestamps from the CPU's counter, where the kernel trusts it as its own clock.
//!
//! Each thread ties the counter to the real clock at least once a millisecond, and measures the
//! rate between two such anchors. So there is no calibration at start-up, errors cannot add up,
//! and a counter that jumps only causes an early new anchor.

use super::nanos::Nanos;

pub(super) use imp::stamp;

/// Added to a limit that is measured from a stamp, to cover the stamp's error many times over.
pub(super) const STAMP_SLACK: Nanos = 100_000;

#[cfg(not(all(target_arch = "x86_64", not(any(loom, miri, millpond_portable)))))]
mod imp {
    pub(in crate::time) use crate::time::nanos::real_now as stamp;
}

#[cfg(all(target_arch = "x86_64", not(any(loom, miri, millpond_portable))))]
#[allow(unsafe_code)]
mod imp {
    use std::arch::x86_64::{__cpuid, _rdtsc};
    use std::cell::Cell;
    use std::sync::LazyLock;

    use crate::time::nanos::{Nanos, real_now};

    /// How far one anchor is extrapolated, and the least distance that a rate is measured over.
    const REACH: Nanos = 1_000_000;
    /// An anchor whose two clocks were read further apart than this was interrupted.
    const MAX_READ_TICKS: u64 = 4_000;

    #[derive(Clone, Copy)]
    struct Anchor {
        ticks: u64,
        nanos: Nanos,
        /// Nanoseconds a tick, times 2³².
        rate: u64,
        /// The ticks for which this anchor holds; 0 until the rate is known.
        reach: u64,
    }

    thread_local! {
        static ANCHOR: Cell<Anchor> =
            const { Cell::new(Anchor { ticks: 0, nanos: 0, rate: 0, reach: 0 }) };
    }

    const CLOCK_SOURCE: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";

    static TRUSTED: LazyLock<bool> = LazyLock::new(|| {
        let invariant =
            __cpuid(0x8000_0000).eax >= 0x8000_0007 && __cpuid(0x8000_0007).edx & (1 << 8) != 0;
        is_trusted(invariant, &std::fs::read_to_string(CLOCK_SOURCE).unwrap_or_default())
    });

    /// The processor only claims that its counter's rate is constant. The kernel also checks that
    /// the cores agree, and picks another clock if they do not.
    fn is_trusted(invariant: bool, kernel_clock: &str) -> bool {
        invariant && kernel_clock.trim() == "tsc"
    }

    #[inline]
    fn ticks() -> u64 {
        // SAFETY: every x86-64 processor has `rdtsc`, and it touches no memory.
        unsafe { _rdtsc() }
    }

    #[inline]
    pub(in crate::time) fn stamp() -> Nanos {
        let anchor = ANCHOR.get();
        if anchor.reach != 0 {
            let passed = ticks().wrapping_sub(anchor.ticks);
            if passed < anchor.reach {
                return anchor.nanos + ((passed * anchor.rate) >> 32);
            }
        }
        renew()
    }

    #[cold]
    fn renew() -> Nanos {
        if !*TRUSTED {
            return real_now();
        }
        let (before, nanos, ticks) = (ticks(), real_now(), ticks());
        let old = ANCHOR.get();
        let span = nanos.saturating_sub(old.nanos);
        if ticks.wrapping_sub(before) > MAX_READ_TICKS || (old.reach == 0 && span < REACH) {
            return nanos;
        }
        let measured = match ticks.checked_sub(old.ticks) {
            Some(passed @ 1..) if old.ticks != 0 => (u128::from(span) << 32) / u128::from(passed),
            _ => 0,
        };
        let rate = u64::try_from(measured).unwrap_or(0);
        // A rate is believed once two measurements in a row agree within 1%.
        let steady = rate != 0 && rate.abs_diff(old.rate) < rate / 100;
        let reach = if steady { (REACH << 32) / rate } else { 0 };
        ANCHOR.set(Anchor { ticks, nanos, rate, reach });
        nanos
    }

    #[test]
    fn the_counter_is_trusted_only_where_the_kernel_uses_it() {
        assert!(is_trusted(true, "tsc\n"));
        assert!(!is_trusted(false, "tsc\n"));
        assert!(["hpet\n", "kvm-clock\n", ""].iter().all(|clock| !is_trusted(true, clock)));
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::STAMP_SLACK;
    use crate::time::nanos::real_now;

    #[test]
    fn stamps_stay_within_the_slack_of_real_time() {
        let end = real_now() + 20_000_000;
        loop {
            let (before, stamp, after) = (real_now(), super::stamp(), real_now());
            assert!(before <= stamp + STAMP_SLACK && stamp <= after + STAMP_SLACK);
            if after > end {
                break;
            }
        }
    }
}
