//! `millpond.enqueue`, notices, and the plans of a worker's statements.

use millpond_store::{JobId, JobState, NewJob};

use crate::support::postgres::try_sql;
use crate::support::puppet::Puppet;
use crate::support::session::Session;
use crate::support::site::Site;
use crate::support::{drowsy, pool, work};

#[test]
#[ignore = "needs PostgreSQL"]
fn a_job_joins_the_users_transaction_and_wakes_a_worker() {
    let site = Site::postgres();
    let puppet = Puppet::start(drowsy(&site.open(), &pool(1)));
    for (name, payload) in [("text", "'\"text\"'"), ("json", "to_json('json'::text)")] {
        site.sql("BEGIN; SELECT millpond.enqueue('work', '\"undone\"'); ROLLBACK");
        site.sql(&format!("BEGIN; SELECT millpond.enqueue('work', {payload}); COMMIT"));
        assert_eq!(puppet.next().name, name);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_function_takes_options_and_names_what_is_wrong() {
    let site = Site::postgres();
    let jobs = site.open();
    let call = "SELECT millpond.enqueue('work', jsonb_build_object('a', 1), delay => '1 hour',
                    priority => 4, unique_key => 'k', trace => 't')";
    let id: JobId = site.sql(call).parse().unwrap();
    assert_eq!(site.sql(call), id.to_string());
    let status = jobs.status(id).unwrap();
    assert_eq!((status.state, status.priority), (JobState::Scheduled, 4));
    assert_eq!((status.payload.as_str(), status.trace.as_deref()), ("{\"a\": 1}", Some("t")));

    for (arguments, words) in [
        ("'', '1'", "kind must have 1 to 128 bytes"),
        ("'work', NULL", "payload must be JSON"),
        ("'work', '{'", "invalid input syntax for type json"),
        ("'work', repeat('1', 1048577)", "at most 1048576 bytes"),
        ("'work', '1', unique_key => ''", "1 to 512 bytes"),
    ] {
        let error = try_sql(&site.location(), &format!("SELECT millpond.enqueue({arguments})"));
        assert!(error.as_ref().unwrap_err().contains(words), "{error:?}");
    }
}

/// graphile-worker 121. Those that wait give up after ten seconds, so the others must be done by then.
#[test]
#[ignore = "needs PostgreSQL"]
fn a_key_in_an_open_transaction_holds_up_only_its_own_jobs() {
    let site = Site::postgres();
    let (jobs, mut session) = (site.open(), Session::open(&site.location()));
    let holder = session.run("BEGIN; SELECT millpond.enqueue('work', '1', unique_key => 'held')");
    let keyed = |key: &str| NewJob::new(&work(key)).unique_key(key);
    let blocked = Vec::from_iter((0..70).map(|_| jobs.enqueue_unique_async(keyed("held"))));
    let grouped = [keyed("beside"), NewJob::new(&work("plain"))].map(|job| jobs.enqueue_async(job));
    for free in grouped {
        pollster::block_on(free).unwrap();
    }
    for n in 0..5 {
        jobs.enqueue(keyed(&n.to_string())).unwrap();
    }
    session.run("COMMIT");
    for enqueued in blocked.into_iter().map(|answer| pollster::block_on(answer).unwrap()) {
        assert_eq!((enqueued.id.to_string(), enqueued.is_new), (holder.clone(), false));
    }
    assert_eq!(site.sql("SELECT count(*) FROM JOBS"), "8");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_caller_in_sql_can_tell_whether_its_job_was_stored() {
    let site = Site::postgres();
    site.open();
    let call =
        "SELECT millpond.enqueue('work', '1', unique_key => 'k') = currval('millpond.job_ids')";
    assert_eq!([site.sql(call), site.sql(call)], ["t", "f"]);
}

/// The plans are made while the table is empty, and must still serve when it is large.
#[test]
#[ignore = "needs PostgreSQL"]
fn an_exchange_reads_few_rows_of_a_large_table() {
    let site = Site::postgres();
    site.open();
    let exchange = |held: &str, states: &str| {
        format!(
            "SELECT cardinality(ids) FROM millpond._exchange_2('{{a,b}}', '{{3,3}}', 60, true,
                 {held}, (SELECT array_agg(token) FROM JOBS WHERE id = ANY ({held})), '{{true}}',
                 {states}, '{{1}}', '{{}}', '{{}}', '{{}}', 86400, NULL, '', 1000,
                 '{{a,b}}', 10, 5, true);"
        )
    };
    let idle = exchange("'{}'::bigint[]", "'{}'");
    let read = "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
                WHERE relnamespace = 'millpond'::regnamespace;";
    let output = site.sql(&format!(
        "ALTER TABLE JOBS SET (autovacuum_enabled = off); VACUUM ANALYZE JOBS; {idle}
         SELECT millpond.enqueue('a', '0'), millpond.enqueue('b', '0'); {idle}
         INSERT INTO JOBS (kind, state, created_at, due_at, finished_at, payload)
         SELECT kind, state, now(), now() + wait::interval,
             CASE WHEN state = 'succeeded' THEN now() END, '0'
         FROM generate_series(1, 5000), unnest('{{a,b,c}}'::text[]) AS kind,
             (VALUES ('waiting', '0'), ('scheduled', '1 h'), ('succeeded', '0')) AS s (state, wait);
         BEGIN; {read} {} {read} COMMIT;",
        exchange("ARRAY[(SELECT min(id) FROM JOBS)]", "'{succeeded}'"),
    ));
    let last =
        Vec::from_iter(output.lines().rev().take(3).map(|line| line.parse::<u32>().unwrap()));
    assert!(last[1] == 5 && (10..200).contains(&(last[0] - last[2])), "{output}");
}
