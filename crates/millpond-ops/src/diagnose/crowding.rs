//! Whether the backlog belongs to one key or one tenant, and not to the pool as a whole.

use super::episode::Episode;
use crate::window::{Gauges, Occupant, Sample, Window};

/// What is so for this share of the trouble is no accident.
const MOSTLY: f64 = 0.7;
/// A noisy tenant's share of the busy threads has grown by at least this.
const GROWTH: f64 = 0.15;

/// The key with the longest line, if more threads would have little to do but for such lines.
pub(super) fn hot_key(recent: &Window) -> Option<Occupant> {
    let waits_for_keys = |sample: &Sample| {
        let (gauges, line) = (&sample.gauges, sample.hot_key.as_ref().map_or(0, |key| key.queued));
        let has_idle_thread =
            gauges.busy_threads < gauges.usable_threads() || !sample.has_no_free_thread();
        line > 0
            && (2 * line > gauges.queued
                || 2 * gauges.waiting_for_key > gauges.queued && has_idle_thread)
    };
    let latest = recent.samples().rev().find_map(|sample| sample.hot_key.clone());
    latest.filter(|_| recent.share(waits_for_keys) >= MOSTLY)
}

/// The tenant that has most of the backlog.
#[derive(Debug)]
pub(super) struct LeadingTenant {
    pub(super) load: Occupant,
    /// It has that through its own doing. Tenants take turns, so whatever slows a pool leaves its
    /// largest tenant with the backlog. But then that tenant's share of the threads falls.
    pub(super) is_noisy: bool,
    /// Other tenants wait and get no thread, as under a higher priority.
    pub(super) starves_others: bool,
}

impl LeadingTenant {
    pub(super) fn of(episode: &Episode) -> Option<Self> {
        let recent = &episode.recent;
        let load = recent.samples().rev().find_map(|sample| sample.heaviest_tenant.clone())?;
        let mostly = |holds: &dyn Fn(&Occupant, &Gauges) -> bool| {
            recent.share(|it| part_of(&load, it).is_some_and(|part| holds(part, &it.gauges)))
                >= MOSTLY
        };
        let has_backlog = mostly(&|part, all| 2 * part.queued > all.backlog());
        let starves_others =
            mostly(&|part, all| part.running >= all.threads && part.queued < all.queued);
        let is_capped = mostly(&|_, all| all.held_back > 0);
        let has_grown = match episode.baseline.as_ref().filter(|_| episode.was_healthy) {
            Some(usual) => thread_share(&load, recent) >= thread_share(&load, usual) + GROWTH,
            None => recent.samples().any(|sample| sample.gauges.tenants > 1),
        };
        let is_noisy = is_capped || has_grown || starves_others;
        has_backlog.then_some(Self { load, is_noisy, starves_others })
    }
}

/// A sample knows only of its heaviest tenant.
fn part_of<'a>(tenant: &Occupant, sample: &'a Sample) -> Option<&'a Occupant> {
    sample.heaviest_tenant.as_ref().filter(|heaviest| heaviest.name == tenant.name)
}

fn thread_share(tenant: &Occupant, period: &Window) -> f64 {
    let own: usize = period.samples().filter_map(|it| Some(part_of(tenant, it)?.running)).sum();
    let all: usize = period.samples().map(|sample| sample.gauges.busy_threads).sum();
    own as f64 / all.max(1) as f64
}
