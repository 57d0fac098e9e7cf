//! Worker processes that die.

use std::collections::{HashMap, HashSet};
use std::process;
use std::sync::mpsc;

use millpond_store::{Attempt, Job, JobFilter, JobId, JobState, Jobs, NewJob};
use serde::{Deserialize, Serialize};

use crate::support::child::{self, Child, say};
use crate::support::puppet::Puppet;
use crate::support::site::{Site, on_every_store};
use crate::support::{
    HOUR, Once, Other, PATIENCE, Work, drowsy, eager, eventually, finishes, pool, reaches, until,
    work,
};

on_every_store! {
    kills_lose_no_job_and_no_stale_attempt_wins,
    running_and_prefetched_jobs_outlive_a_kill,
    a_crash_ends_a_job_with_one_attempt_if_it_had_started,
    a_job_that_aborts_its_process_dies_alone,
    a_suspect_backs_off_and_runs_with_no_other_job_beside_it,
    cancelling_a_suspect_that_hangs_lets_other_jobs_run,
}

/// Its result is the token of the attempt that gave it.
#[derive(Serialize, Deserialize)]
struct Stamp;

impl Job for Stamp {
    const KIND: &'static str = "stamp";
    const MAX_ATTEMPTS: u32 = 1000;
    type Output = i64;
}

/// It aborts its process, and has more attempts than the jobs beside it.
#[derive(Serialize, Deserialize)]
struct Poison;

impl Job for Poison {
    const KIND: &'static str = "poison";
    const MAX_ATTEMPTS: u32 = 5;
    type Output = ();
}

fn start(role: &str, site: &Site) -> Child {
    let argument = format!("{role} {}", site.location());
    Child::start("jobs::crash::a_child_without_a_role_returns", &argument)
}

/// The children's `main`.
#[test]
fn a_child_without_a_role_returns() {
    let Some(argument) = child::argument() else {
        return assert_eq!(start("none", &Site::sqlite()).hear(), None);
    };
    let (role, location) = argument.split_once(' ').unwrap();
    let jobs = Jobs::open(location).unwrap();
    match role {
        "busy" => enqueue_and_run(&jobs),
        "holder" => hold(&jobs),
        "victim" => abort_on_poison(&jobs),
        _ => {}
    }
}

fn stamp(attempt: &Attempt) -> Result<i64, millpond::BoxError> {
    say(&format!("ran {} {}", attempt.id().unwrap(), attempt.token()));
    Ok(attempt.token())
}

fn enqueue_and_run(jobs: &Jobs) -> ! {
    let _worker = eager(jobs, &pool(4)).handle(|Stamp, attempt| stamp(attempt)).start().unwrap();
    for size in (1..6).cycle().take(100) {
        for id in jobs.enqueue_all((0..size).map(|_| &Stamp)).unwrap() {
            say(&format!("acked {id} 0"));
        }
    }
    child::stay()
}

/// Runs one job for ever, and has another in its pool's queue.
fn hold(jobs: &Jobs) -> ! {
    let pool = pool(2);
    // The worker queues jobs only for a pool that it has seen finish something.
    pool.submit(|| ()).unwrap().join().unwrap();
    pool.execute(|| child::stay()).unwrap();
    let worker = drowsy(jobs, &pool).handle(|_: Work, _: &_| begin_and_stay());
    let _worker = worker.handle(|Once, _: &_| begin_and_stay()).start().unwrap();
    child::stay()
}

fn begin_and_stay() -> ! {
    say("began");
    child::stay()
}

/// A healthy job lasts for as long as the poison is claimed, so any that runs beside it is killed.
fn abort_on_poison(jobs: &Jobs) -> ! {
    let store = jobs.clone();
    let healthy = move |Work(name), _: &Attempt| {
        let claimed = JobFilter::default().kind(Poison::KIND).state(JobState::Running);
        // A suspect is claimed first, and then waits for this job to end.
        until(|| store.list(&claimed).unwrap().iter().all(|poison| poison.suspect));
        Ok(name)
    };
    let poison = |Poison, _: &Attempt| {
        say("poison");
        process::abort()
    };
    let _worker = eager(jobs, &pool(4)).handle(healthy).handle(poison).start().unwrap();
    child::stay()
}

fn kills_lose_no_job_and_no_stale_attempt_wins(site: &Site) {
    let (jobs, mut random, mut said) = (site.open(), fastrand::Rng::with_seed(7), Vec::new());

    // These attempts outlast their leases, and report once another has begun.
    let stale = jobs.enqueue_all([&Stamp; 4]).unwrap();
    let (watching, (begins, begun)) = (jobs.clone(), mpsc::channel());
    let late = move |Stamp, attempt: &Attempt| {
        begins.send(()).unwrap();
        let id = attempt.id().unwrap();
        until(|| watching.status(id).unwrap().attempts > attempt.number());
        Ok(attempt.token())
    };
    let frozen = drowsy(&site.open(), &pool(4)).handle(late).start().unwrap();
    // A job that is claimed and has not begun would be handed back.
    (0..4).for_each(|_| begun.recv().unwrap());
    let closed = frozen.close_async(HOUR, HOUR);

    for _round in 0..6 {
        let pair = [start("busy", site), start("busy", site)];
        for child in pair {
            said.extend((0..random.usize(1..120)).map_while(|_| child.hear()));
            said.extend(child.kill());
            // The survivor's leases end too, so its attempts race their successors.
            site.end_leases();
        }
    }
    site.end_dead_leases();
    let _last =
        eager(&jobs, &pool(4)).handle(|Stamp, attempt| Ok(attempt.token())).start().unwrap();
    until(|| {
        // A job that was caught in two kills backs off.
        site.age("due_at", 2);
        jobs.stats().unwrap().iter().all(|kind| kind.scheduled + kind.waiting + kind.running == 0)
    });
    assert_eq!(pollster::block_on(closed).lost_leases, 4);

    let (mut acked, mut newest) = (HashSet::new(), HashMap::<JobId, i64>::new());
    for line in &said {
        let [word, id, token] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let (id, token): (JobId, i64) = (id.parse().unwrap(), token.parse().unwrap());
        assert!(word == "ran" || acked.insert(id), "job {id} was acknowledged twice");
        newest.entry(id).and_modify(|most| *most = token.max(*most)).or_insert(token);
    }
    assert!(acked.len() > 50, "{}", acked.len());
    for (id, token) in newest.into_iter().chain(stale.into_iter().map(|id| (id, 2))) {
        let result = jobs.status(id).unwrap().output::<Stamp>().unwrap();
        assert!(result >= Some(token), "job {id} has {result:?}, and attempt {token} ran");
    }
}

/// Kills a process that runs the first of two jobs, and has claimed the second.
fn kill_holder_of(site: &Site, pair: [NewJob; 2]) -> Vec<JobId> {
    let ids = site.open().enqueue_all(pair).unwrap();
    let holder = start("holder", site);
    holder.hear().unwrap();
    reaches(&site.open(), ids[1], JobState::Running);
    holder.kill();
    site.end_dead_leases();
    ids
}

/// graphile-worker 204. The successor polls just once.
fn running_and_prefetched_jobs_outlive_a_kill(site: &Site) {
    let ids =
        kill_holder_of(site, [work("running"), work("prefetched")].each_ref().map(Into::into));
    let puppet = Puppet::start(drowsy(&site.open(), &pool(2)));
    let mut turns = [puppet.next(), puppet.next()];
    turns.sort_by_key(|turn| turn.id);
    let attempts = turns.each_ref().map(|turn| (turn.id.unwrap(), turn.number));
    assert_eq!(attempts, [(ids[0], 2), (ids[1], 1)]);
}

fn a_crash_ends_a_job_with_one_attempt_if_it_had_started(site: &Site) {
    let (jobs, ids) = (site.open(), kill_holder_of(site, [&Once; 2].map(Into::into)));
    let _worker = eager(&jobs, &pool(2)).handle(|Once, _: &_| Ok(())).start().unwrap();
    let [started, queued] = [ids[0], ids[1]].map(|id| finishes(&jobs, id));
    assert_eq!((started.state, queued.state), (JobState::Dead, JobState::Succeeded));
    assert!(started.errors[0].message.contains("crashed"), "{started:?}");
    assert_eq!((queued.attempts, queued.errors), (1, vec![]));
    jobs.retry(started.id).unwrap();
    reaches(&jobs, started.id, JobState::Succeeded);
}

/// oban 137.
fn a_job_that_aborts_its_process_dies_alone(site: &Site) {
    let jobs = site.open();
    let poison = jobs.enqueue(NewJob::new(&Poison).priority(1)).unwrap();
    jobs.enqueue_all((0..8).map(|n| NewJob::new(&work(n)))).unwrap();
    let is_over = || {
        site.age("due_at", 2);
        jobs.stats().unwrap().iter().map(|kind| kind.succeeded + kind.dead).sum::<u64>() == 9
    };
    let mut aborts = 0;
    while !is_over() {
        let mut victim = start("victim", site);
        until(|| victim.has_died() || is_over());
        aborts += victim.kill().len();
        site.end_dead_leases();
    }
    let dead = jobs.list(&JobFilter::default().state(JobState::Dead)).unwrap();
    assert_eq!(Vec::from_iter(dead.iter().map(|job| (job.id, job.attempts))), [(poison, 5)]);
    assert!((1..=5).contains(&aborts), "{aborts}");
}

fn a_suspect_backs_off_and_runs_with_no_other_job_beside_it(site: &Site) {
    let jobs = site.open();
    let suspect = jobs.enqueue(&work("suspect")).unwrap();
    let _frozen = [(); 2].map(|()| {
        let frozen = Puppet::start(drowsy(&site.open(), &pool(1)));
        let turn = frozen.next();
        site.end_leases();
        (frozen, turn)
    });
    // A second worker of the same process is at work, and rescues it.
    let (began, begins) = mpsc::channel();
    let other = move |Other(_), _: &Attempt| {
        let (release, gate) = mpsc::channel::<()>();
        began.send(release).unwrap();
        Ok(_ = gate.recv())
    };
    let _neighbour = eager(&jobs, &pool(2)).handle(other).start().unwrap();
    jobs.enqueue(&Other(1)).unwrap();
    let release = begins.recv_timeout(PATIENCE).unwrap();
    let status = eventually(|| jobs.status(suspect).ok().filter(|job| job.errors.len() == 2));
    assert!(status.due > status.errors[1].time, "{status:?}");

    site.age("due_at", 2);
    let puppet = Puppet::start(eager(&jobs, &pool(4)));
    reaches(&jobs, suspect, JobState::Running);
    let later = jobs.enqueue_all([NewJob::new(&work("later")), NewJob::new(&Other(2))]).unwrap();
    site.wait_for_renewal(suspect);
    assert!(puppet.has_no_turn());

    drop(release);
    let turn = puppet.next();
    assert_eq!(turn.id, Some(suspect));
    site.wait_for_renewal(suspect);
    assert!(puppet.has_no_turn() && begins.try_recv().is_err());
    drop(turn);
    assert_eq!(puppet.next().id, Some(later[0]));
    begins.recv_timeout(PATIENCE).unwrap();
}

fn cancelling_a_suspect_that_hangs_lets_other_jobs_run(site: &Site) {
    let jobs = site.open();
    let ids = jobs.enqueue_all([&work("suspect"), &work("next")]).unwrap();
    site.sql(&format!("UPDATE JOBS SET alone = true WHERE id = {}", ids[0]));
    let puppet = Puppet::start(eager(&jobs, &pool(2)));
    let _hangs = puppet.next();
    jobs.cancel(ids[0]).unwrap();
    assert_eq!(puppet.next().name, "next");
}
