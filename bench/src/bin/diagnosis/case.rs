//! The faults that are injected, and the cause that each should be given.

use millpond_ops::Cause;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    Healthy,
    Stalled,
    /// Every thread hangs, and no more tasks come.
    IdleStall,
    LimiterWait,
    GaugeWait,
    /// Something else takes most of a limiter's permits, and keeps them.
    HeldPermits,
    CpuSaturated,
    SlowTasks,
    TrafficSurge,
    /// A surge of callers who cancel.
    CallersCancel,
    /// A surge of callers who leave without saying so.
    CallersLeave,
    PastDeadline,
    Undersized,
    /// A surge on a pool that could grow, but queues first.
    QueueFirst,
    Failing,
    HotKey,
    NoisyTenant,
    JobsUndersized,
    JobsSlow,
}

impl Case {
    pub const FAULTS: [Self; 18] = [
        Self::Stalled,
        Self::IdleStall,
        Self::LimiterWait,
        Self::GaugeWait,
        Self::HeldPermits,
        Self::CpuSaturated,
        Self::SlowTasks,
        Self::TrafficSurge,
        Self::CallersCancel,
        Self::CallersLeave,
        Self::PastDeadline,
        Self::Undersized,
        Self::QueueFirst,
        Self::Failing,
        Self::HotKey,
        Self::NoisyTenant,
        Self::JobsUndersized,
        Self::JobsSlow,
    ];

    pub const PAIRS: [[Self; 2]; 6] = [
        [Self::TrafficSurge, Self::SlowTasks],
        [Self::CallersCancel, Self::LimiterWait],
        [Self::HotKey, Self::TrafficSurge],
        [Self::NoisyTenant, Self::SlowTasks],
        [Self::Failing, Self::Undersized],
        [Self::CallersLeave, Self::GaugeWait],
    ];

    pub fn cause(self) -> Cause {
        match self {
            Self::Healthy => Cause::Healthy,
            Self::Stalled | Self::IdleStall => Cause::Stalled,
            Self::LimiterWait | Self::GaugeWait | Self::HeldPermits => Cause::DownstreamWait,
            Self::CpuSaturated => Cause::CpuSaturated,
            Self::SlowTasks | Self::JobsSlow => Cause::SlowTasks,
            Self::TrafficSurge | Self::CallersCancel | Self::CallersLeave => Cause::TrafficSurge,
            Self::PastDeadline => Cause::PastDeadline,
            Self::Undersized | Self::QueueFirst | Self::JobsUndersized => Cause::Undersized,
            Self::Failing => Cause::Failing,
            Self::HotKey => Cause::HotKey,
            Self::NoisyTenant => Cause::NoisyTenant,
        }
    }
}
