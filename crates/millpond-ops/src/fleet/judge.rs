//! Whether a rollout does harm, by what the instances have reported.

use super::digest::Digest;
use super::revision::Rollout;
use super::roster::{Outcome, RosterEntry};
use super::store::FleetStore;
use crate::Verdict;

/// How much longer than the canaries the rest may take to report, before they are left out.
const GRACE_SECONDS: f64 = 5.0;
const MOST_FINDINGS: usize = 8;

/// The verdict, and the reasons for it.
pub(super) fn verdict_so_far<S: FleetStore>(
    store: &S,
    rollout: &Rollout,
    roster: &[RosterEntry],
) -> Result<(Verdict, Vec<String>), S::Error> {
    let first = store.revisions(Some(rollout.revision), 1)?.pop();
    let now = store.now()?;
    let age = first.and_then(|first| now.duration_since(first.time).ok()).unwrap_or_default();
    Ok(judge(rollout, age.as_secs_f64(), roster))
}

/// `age` is the seconds since the rollout began.
fn judge(rollout: &Rollout, age: f64, roster: &[RosterEntry]) -> (Verdict, Vec<String>) {
    let (mut harm, mut notes, mut tried, mut rest) = (vec![], vec![], vec![], vec![]);
    let mut is_early = false;
    for entry in roster {
        let name = &entry.report.name;
        let outcome = entry.outcome.as_ref().filter(|outcome| outcome.revision == rollout.revision);
        match (rollout.canaries.contains_key(&entry.id), outcome) {
            (true, _) if !entry.is_live => harm.push(format!("{name}: it has stopped reporting")),
            (true, None) => is_early = true,
            (true, Some(outcome)) => {
                let findings = outcome.findings.iter().map(|finding| format!("{name}: {finding}"));
                match outcome.verdict {
                    Verdict::Reverted => harm.extend(findings),
                    _ => notes.extend(findings),
                }
                tried.push(outcome);
            }
            (false, Some(outcome)) => rest.push(outcome),
            (false, None) => {
                is_early |= entry.is_live && age < rollout.guard_seconds + GRACE_SECONDS
            }
        }
    }
    // The change may be what made it exit.
    let gone = rollout.canaries.iter().filter(|(id, _)| roster.iter().all(|one| one.id != **id));
    harm.extend(gone.map(|(_, name)| format!("{name}: it has left the fleet")));
    let is_kept = tried.iter().any(|outcome| outcome.verdict == Verdict::Kept);
    tried.retain(|outcome| outcome.verdict != Verdict::Superseded);
    if harm.is_empty() && !is_early {
        harm = worse_than_the_rest(&tried, &rest);
    }
    let (verdict, mut findings) = match () {
        () if !harm.is_empty() => (Verdict::Reverted, harm),
        () if is_early => (Verdict::Watching, Vec::new()),
        () if is_kept => (Verdict::Kept, notes),
        () => (Verdict::Inconclusive, notes),
    };
    findings.truncate(MOST_FINDINGS);
    (verdict, findings)
}

/// It catches what a canary's own past hides, as when every other instance has recovered. Canaries
/// that were behind the rest before the change cannot be compared with them.
fn worse_than_the_rest(canaries: &[&Outcome], rest: &[&Outcome]) -> Vec<String> {
    let compare = |period: fn(&Outcome) -> &Digest| {
        let [rest, canaries] =
            [rest, canaries].map(|all| Vec::from_iter(all.iter().map(|o| period(o))));
        Digest::compare(&rest, &canaries)
    };
    if canaries.is_empty() || rest.is_empty() {
        return Vec::new();
    }
    match (compare(|outcome| &outcome.before).0, compare(|outcome| &outcome.after)) {
        (Verdict::Kept, (Verdict::Reverted, findings)) => {
            findings.iter().map(|text| format!("from the rest to the canaries, {text}")).collect()
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;
    use crate::fleet::roster::Report;

    fn digest(failed: u64) -> Digest {
        let counts = json!({ "submitted": 1000, "succeeded": 1000 - failed, "failed": failed });
        from_value(json!({ "seconds": 10.0, "counts": counts })).unwrap()
    }

    /// With these failures in a thousand, before and after.
    fn entry(id: &str, outcome: Option<(Verdict, u64, u64)>) -> RosterEntry {
        let outcome = outcome.map(|(verdict, before, after)| Outcome {
            revision: 1,
            verdict,
            findings: vec![verdict.to_string()],
            before: digest(before),
            after: digest(after),
        });
        let report = Report { name: id.into(), ..Report::default() };
        RosterEntry { id: id.into(), is_live: true, silent_seconds: 0.0, report, outcome }
    }

    fn verdict(age: f64, roster: &[RosterEntry]) -> (Verdict, String) {
        verdict_of(json!({ "a": "a", "b": "b" }), age, roster)
    }

    fn verdict_of(canaries: Value, age: f64, roster: &[RosterEntry]) -> (Verdict, String) {
        let rollout = json!({
            "revision": 1, "name": "orders", "changes": [], "settings": {},
            "canaries": canaries, "guard_seconds": 10.0, "hold": false,
        });
        let (verdict, findings) = judge(&from_value(rollout).unwrap(), age, roster);
        (verdict, findings.join("; "))
    }

    const FINE: Option<(Verdict, u64, u64)> = Some((Verdict::Kept, 0, 0));

    #[test]
    fn it_waits_for_every_canary_and_briefly_for_the_rest() {
        assert_eq!(verdict(99.0, &[entry("a", FINE), entry("b", None)]).0, Verdict::Watching);
        let roster = [entry("a", FINE), entry("b", FINE), entry("c", None)];
        assert_eq!(verdict(11.0, &roster).0, Verdict::Watching);
        assert_eq!(verdict(16.0, &roster).0, Verdict::Kept);
    }

    #[test]
    fn one_harmed_or_silent_canary_decides_at_once() {
        let harmed = entry("a", Some((Verdict::Reverted, 0, 0)));
        assert_eq!(
            verdict(1.0, &[harmed, entry("b", None)]),
            (Verdict::Reverted, "a: reverted".into())
        );
        let silent = RosterEntry { is_live: false, ..entry("a", FINE) };
        assert_eq!(verdict(1.0, &[silent, entry("b", FINE)]).0, Verdict::Reverted);
    }

    #[test]
    fn a_canary_that_does_not_recover_with_the_rest_is_harmed() {
        let verdict = |age, roster: &[RosterEntry]| verdict_of(json!({ "a": "a" }), age, roster);
        let canary = || entry("a", Some((Verdict::Kept, 100, 100)));
        let (said, why) = verdict(11.0, &[canary(), entry("c", Some((Verdict::Kept, 100, 0)))]);
        assert_eq!(said, Verdict::Reverted);
        assert!(why.contains("from the rest to the canaries, failures rose"), "{why}");
        assert_eq!(verdict(11.0, &[canary(), entry("c", FINE)]).0, Verdict::Kept, "always behind");
    }

    #[test]
    fn no_evidence_promotes_nothing() {
        let idle = entry("a", Some((Verdict::Inconclusive, 0, 0)));
        let said = verdict_of(json!({ "a": "a" }), 11.0, &[idle, entry("c", FINE)]).0;
        assert_eq!(said, Verdict::Inconclusive);
    }

    #[test]
    fn a_canary_that_exits_counts_against_the_change() {
        let left = verdict(11.0, &[entry("b", FINE), entry("c", FINE)]);
        assert_eq!(left, (Verdict::Reverted, "a: it has left the fleet".into()));
    }
}
