//! Cheap timestamps from the CPU's counter, where it ticks at a constant rate.
//!
//! Each thread ties the counter to the real clock at least once a millisecond, and measures the
//! rate between two such anchors. So there is no calibration at start-up, errors cannot add up,
//! and a counter that jumps only causes an early new anchor.

pub(super) use imp::stamp;

#[cfg(not(all(target_arch = "x86_64", not(any(loom, miri, millpond_portable)))))]
mod imp {
    pub(in crate::time) use crate::time::real_now as stamp;
}

#[cfg(all(target_arch = "x86_64", not(any(loom, miri, millpond_portable))))]
#[allow(unsafe_code)]
mod imp {
    use std::arch::x86_64::{__cpuid, _rdtsc};
    use std::cell::Cell;
    use std::sync::LazyLock;

    use crate::time::{Nanos, real_now};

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

    static INVARIANT: LazyLock<bool> = LazyLock::new(|| {
        __cpuid(0x8000_0000).eax >= 0x8000_0007 && __cpuid(0x8000_0007).edx & (1 << 8) != 0
    });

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
        if !*INVARIANT {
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
}

#[cfg(all(test, not(loom)))]
mod tests {
    use crate::time::{STAMP_SLACK, real_now};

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
