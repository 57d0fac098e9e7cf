//! A primary that is lost, and a real standby that takes over.

use millpond_store::{JobFilter, JobId, JobState, Jobs, NewJob};

use crate::support::postgres::{Postgres, sql, try_sql};
use crate::support::proxy::Proxy;
use crate::support::puppet::Puppet;
use crate::support::{HOUR, Other, drowsy, eager, pool, reaches, until, work};

struct Cluster {
    primary: Postgres,
    link: Proxy,
    standby: Postgres,
}

impl Cluster {
    fn start() -> Self {
        let primary = Postgres::start();
        let link = Proxy::start(primary.port());
        Self { standby: primary.standby(link.port()), primary, link }
    }

    /// It names both servers.
    fn url(&self) -> String {
        let (primary, standby) = (self.primary.port(), self.standby.port());
        self.primary
            .url()
            .replace(&format!(":{primary}/"), &format!(":{primary},127.0.0.1:{standby}/"))
    }

    fn lag_from(&self, job: JobId) {
        let copied = format!("SELECT id FROM millpond.jobs WHERE id = {job}");
        until(|| try_sql(&self.standby.url(), &copied).is_ok_and(|id| !id.is_empty()));
        self.link.stall();
    }

    fn fail_over(&self) {
        self.primary.crash();
        self.link.cut();
        self.standby.promote();
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_id_is_given_twice_and_a_forgotten_attempt_ends_no_other_job() {
    let cluster = Cluster::start();
    let jobs = Jobs::open(cluster.url()).unwrap();
    cluster.lag_from(jobs.enqueue(&Other(0)).unwrap());
    jobs.enqueue_all((0..100).map(|n| NewJob::new(&Other(n)))).unwrap();
    let forgotten = jobs.enqueue(&work("forgotten")).unwrap();
    let frozen = Puppet::start(drowsy(&jobs, &pool(1)));
    let stale = frozen.next();
    let closed = frozen.worker.close_async(HOUR, HOUR);
    cluster.fail_over();

    let in_sql = sql(&cluster.standby.url(), "SELECT millpond.enqueue('other', '0')");
    let jobs = Jobs::open(cluster.url()).unwrap();
    let new = jobs.enqueue_all((0..120).map(|n| NewJob::new(&work(n)))).unwrap();
    let successor = Puppet::start(eager(&jobs, &pool(120)));
    let _turns = Vec::from_iter(new.iter().map(|_| successor.next()));
    stale.succeed("stale");
    assert_eq!(pollster::block_on(closed).lost_leases, 1);
    assert!(jobs.list(&JobFilter::default().state(JobState::Succeeded)).unwrap().is_empty());
    assert!(in_sql.parse::<JobId>().unwrap().min(new[0]) > forgotten);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_forgotten_claim_has_a_lower_token_than_the_next() {
    let cluster = Cluster::start();
    let jobs = Jobs::open(cluster.url()).unwrap();
    let id = jobs.enqueue(&work("claimed twice")).unwrap();
    cluster.lag_from(id);
    let frozen = Puppet::start(drowsy(&jobs, &pool(1)));
    let stale = frozen.next();
    let closed = frozen.worker.close_async(HOUR, HOUR);
    cluster.fail_over();

    let successor = Puppet::start(eager(&jobs, &pool(1)));
    let fresh = successor.next();
    assert!(fresh.token > stale.token);
    stale.succeed("stale");
    assert_eq!(pollster::block_on(closed).lost_leases, 1);
    fresh.succeed("fresh");
    assert_eq!(reaches(&jobs, id, JobState::Succeeded).result.unwrap(), "\"fresh\"");
}

#[cfg(feature = "tokio")]
mod service {
    use std::collections::HashSet;
    use std::time::Duration;

    use millpond::Limiter;
    use millpond_store::{Attempt, Cron, Job};
    use serde::{Deserialize, Serialize};

    use super::*;
    use crate::support::child::{self, Child, say};
    use crate::support::eventually;

    const TEST: &str =
        "postgres::failover::service::three_processes_share_a_schedule_and_send_mail";

    #[derive(Serialize, Deserialize)]
    struct Mail(u32);

    impl Job for Mail {
        const KIND: &'static str = "mail";
        type Output = ();
    }

    fn serve(url: &str) -> ! {
        let (jobs, runtime) = (eventually(|| Jobs::open(url).ok()), tokio::runtime::Runtime::new());
        let send = async |Mail(number), _: Attempt| {
            // This stands for the mail server, so that kills fall in the middle of jobs.
            tokio::time::sleep(Duration::from_millis(20)).await;
            say(&number.to_string());
            Ok(())
        };
        let each_second = Cron::new("* * * * * *", "UTC").unwrap().catch_up(1000).allow_overlap();
        let _worker = jobs
            .worker(&pool(1))
            .lease(Duration::from_secs(2))
            .poll(Duration::from_millis(50))
            .handle_async(runtime.as_ref().unwrap().handle(), &Limiter::new("smtp", 8), send)
            .handle(|_: Other, _: &Attempt| Ok(()))
            .schedule("tick", each_second, &Other(0))
            .start();
        child::stay()
    }

    #[test]
    #[ignore = "needs PostgreSQL"]
    fn three_processes_share_a_schedule_and_send_mail() {
        if let Some(url) = child::argument() {
            serve(&url);
        }
        let cluster = Cluster::start();
        // Only synchronous replication keeps every commit through a failover.
        let primary = cluster.primary.url();
        sql(&primary, "ALTER SYSTEM SET synchronous_standby_names = 'standby'");
        sql(&primary, "SELECT pg_reload_conf()");
        until(|| sql(&primary, "SELECT sync_state FROM pg_stat_replication") == "sync");

        let (url, mut sent) = (cluster.url(), Vec::new());
        let jobs = Jobs::open(&url).unwrap();
        let mut services = [(); 3].map(|()| Child::start(TEST, &url));
        let ticks =
            || eventually(|| jobs.list(&JobFilter::default().kind("other").limit(1000)).ok());
        let succeeded = |kind: &str| {
            let stats = eventually(|| jobs.stats().ok());
            stats.iter().find(|stats| stats.kind == kind).map_or(0, |stats| stats.succeeded)
        };
        for round in 0..6 {
            let (ticks_before, mails_before) = (ticks().len(), succeeded("mail"));
            let mails = (round * 200..).take(200).map(|n| NewJob::new(&Mail(n)).unique_key(n));
            eventually(|| jobs.enqueue_all(mails.clone()).ok());
            until(|| succeeded("mail") > mails_before);
            let victim = &mut services[round as usize % 3];
            sent.extend(std::mem::replace(victim, Child::start(TEST, &url)).kill());
            if round == 2 {
                cluster.fail_over();
            }
            until(|| ticks().len() > ticks_before);
        }
        let slots_so_far = ticks().len() as u64;
        until(|| succeeded("mail") >= 1200 && succeeded("other") >= slots_so_far);
        sent.extend(services.into_iter().flat_map(Child::kill));

        assert_eq!(HashSet::<&String>::from_iter(&sent).len(), 1200);
        let mut slots = Vec::from_iter(ticks().iter().map(|job| job.slot.unwrap()));
        slots.sort();
        assert!(
            slots.windows(2).all(|pair| pair[0] + Duration::from_secs(1) == pair[1]),
            "{slots:?}"
        );
    }
}
