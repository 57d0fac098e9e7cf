//! What to do, in plain words: first what gives callers their results back, then what ends the cause.

use super::Cause;
use super::deadline::{Basis, Deadline};
use super::remedy::Remedy;
use super::tried::Tried;
use super::words::Words;

pub(super) fn advise(words: &Words<'_>, remedy: &Remedy) -> String {
    let parts = [
        remedy.deadline.map(set_deadline),
        for_cause(words),
        resize(words, remedy),
        consider_deadline(words).filter(|_| remedy.deadline.is_none()),
    ];
    let advice = parts.into_iter().flatten().collect::<Vec<_>>().join(" ");
    if advice.is_empty() { "Send it less, or add instances.".to_owned() } else { advice }
}

fn set_deadline(deadline: Deadline) -> String {
    let why = match deadline.basis {
        Basis::Patience => "That is how long callers wait.",
        Basis::Timeouts => "That is about when tasks run out of time now.",
        Basis::Guess => {
            "That is a guess, as callers do not say when they leave: use their timeout if you know it."
        }
    };
    let time = deadline.as_word();
    format!(
        "First set deadline={time}, so that it sheds the excess and answers the rest in time. {why}"
    )
}

/// A pool sees a caller only if it waits on the task's handle, so it cannot rule one out.
fn consider_deadline(words: &Words<'_>) -> Option<String> {
    let (evidence, gauges) = (words.evidence, &words.evidence.now.gauges);
    let is_open = gauges.deadline_seconds.is_none() && gauges.job_workers == 0 && !gauges.paused;
    let is_moving = !matches!(words.cause, Cause::Healthy | Cause::Stalled | Cause::Failing);
    let waits_long = evidence.is_backed_up() && evidence.queue_wait() >= 0.25;
    (is_open && is_moving && waits_long && evidence.now.is_overloaded()).then(|| {
        "If a caller waits for every task, also set `deadline` to how long it waits.".to_owned()
    })
}

fn for_cause(words: &Words<'_>) -> Option<String> {
    let (evidence, culprit) = (words.evidence, words.culprit());
    let gauges = &evidence.now.gauges;
    // A limiter's only failures are reported overloads.
    let is_refused = !words.is_pool() && evidence.now.counts.failed > 0;
    Some(match words.cause {
        Cause::Healthy => "Nothing to do.".into(),
        Cause::Stalled => format!(
            "Find what {culprit} are blocked on, and give that call a timeout. More would get \
             stuck the same way."
        ),
        Cause::Failing if is_refused && matches!(evidence.tried, Some(Tried::Refused(_))) => {
            "A lower limit has not ended the refusals. Look for other users of the resource, and for \
             calls that go on after their callers have left. For a quota, set `rate`."
                .into()
        }
        Cause::Failing if is_refused => {
            "Send the resource less at once: lower `concurrency`, or set `adaptive`. For a quota, set `rate`.".into()
        }
        Cause::Failing => format!(
            "Find why {culprit} end badly, from the errors that their callers or the log got. If \
             it began with a change or a release, roll that back."
        ),
        Cause::HotKey => "Send that key less, make its tasks shorter, or use finer keys if they \
            need not all run in order. More threads would stay idle."
            .into(),
        Cause::NoisyTenant if evidence.tenant.as_ref().is_some_and(|it| it.starves_others) => {
            "The other tenants get no thread, since turns are taken only within a priority. Give it \
             their priority, or cap it with `tenant_threads`."
                .into()
        }
        Cause::NoisyTenant if gauges.held_back > 0 => {
            "`tenant_threads` holds it back, which keeps \
            threads free for the others. Limit its rate where it enters, or raise that setting."
                .into()
        }
        Cause::NoisyTenant => {
            "The other tenants still get their turns. Limit this one's rate where \
            it enters, or give it a pool of its own."
                .into()
        }
        Cause::DownstreamWait if matches!(evidence.tried, Some(Tried::Refused(_))) => {
            "Send it less, or give it more capacity. The limit tries a little more from time to time. \
             If the refusals come from a quota, set a limiter's `rate`."
                .into()
        }
        Cause::DownstreamWait if evidence.is_at_its_best() && evidence.downstream_to_spare() => {
            format!(
                "Relieve what {culprit} share, such as a database or a lock: send it less, make the \
                 calls cheaper, or give it more capacity. The limit is already where it gets the most done."
            )
        }
        Cause::DownstreamWait => "Relieve what it waits for: send it less, or re-divide its \
            budget among its users. More threads would only wait too."
            .into(),
        Cause::CpuSaturated => {
            "Do less work, or add machines. More threads would only share the same CPU.".into()
        }
        Cause::SlowTasks if evidence.tried.is_some_and(Tried::more_would_help) => {
            format!("Find what made {culprit} slow: their code or a dependency.")
        }
        Cause::SlowTasks => format!(
            "Find what made {culprit} slow: their code or a dependency. More at once would \
             press on it harder."
        ),
        Cause::TrafficSurge if gauges.job_workers > 0 => {
            "Add workers, or let the jobs wait.".into()
        }
        Cause::TrafficSurge => {
            format!("Limit the rate of {culprit}, scale out, or store the work to do later.")
        }
        Cause::PastDeadline if evidence.outlasts_deadline() => {
 format!("Raise the deadline, or make {culprit} shorter. More threads would be late too.")
}
        Cause::PastDeadline | Cause::Undersized => return None,
        Cause::Unknown if gauges.paused => "Resume it.".into(),
        Cause::Unknown if evidence.lacks_threads() => "Ask again in a few seconds.".into(),
        // Where work waits in the queue too, it is not the store that holds it back.
        Cause::Unknown if gauges.jobs_waiting > 0 && gauges.queued == 0 => {
            "Look at the job store, which hands out jobs more slowly than they could run.".into()
        }
        Cause::Unknown => {
            "Look for a `rate`, or keys that tasks share, which hold them back.".into()
        }
    })
}

fn resize(words: &Words<'_>, remedy: &Remedy) -> Option<String> {
    if remedy.is_rising {
        let course = match words.evidence.tried {
            Some(_) => "rises by itself, for as long as that helps",
            None => "is being tested, and will rise by itself if that helps",
        };
        return Some(format!("Its adaptive limit {course}."));
    }
    let (facts, needed) = (words.facts, remedy.threads_needed?);
    let wanted = words.threads(needed);
    if facts.held_by_budget {
        return Some(format!(
            "This instance needs {wanted}, more than its share of the fleet's budget. Unless \
             `millpond status` says that it is cut off, and if the resource can take it, raise the \
             total for all instances with `millpond fleet budget`."
        ));
    }
    let Some((key, value)) = remedy.resize.first_key_value() else {
        return Some(format!("It needs {wanted}, but may have only {}.", facts.most_threads?));
    };
    let condition = match (words.is_pool(), remedy.deadline) {
        _ if words.evidence.tried.is_some() => "More have helped so far, so",
        (false, _) => "If the resource can take it,",
        (true, Some(_)) if remedy.change.contains_key(key) => "There is CPU to spare, so also",
        (true, Some(_)) => "Then, if what the tasks call can take more,",
        (true, None) => "There is CPU to spare, so",
    };
    let mut advice = format!("{condition} set {key}={value}.");
    if remedy.suggested_threads < Some(needed) {
        advice += &format!(" It needs {needed}, above its bounds.");
    }
    Some(advice)
}
