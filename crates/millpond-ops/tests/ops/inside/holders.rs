//! A limiter's holders, in its diagnosis and in an incident.

use millpond_ops::{Cause, Incident};

use super::*;
use crate::support::{Service, assert_says};

#[test]
fn a_stalled_limiter_names_who_holds_it_and_joins_its_pools_incident() {
    let config =
        "[limiters.db]\nconcurrency = 2\nalerts.stall = false\n[incidents]\ndir = 'record'";
    let service = Service::new(&format!("{ORDERS}{config}"));
    let (pool, db) = (service.pool("orders").unwrap(), service.limiter("db").unwrap());
    let gate = Arc::new(Mutex::new(()));
    let closed = gate.lock().unwrap();
    for (kind, tasks) in [("report", 2), ("checkout", 8)] {
        for (db, gate) in vec![(db.clone(), Arc::clone(&gate)); tasks] {
            let query = move || {
                let _permit = db.acquire().join().unwrap();
                drop(gate.lock());
            };
            pool.task(kind).execute(query).unwrap();
        }
        eventually(|| db.snapshot().in_use == 2);
    }
    eventually(|| db.snapshot().waiters == 6);
    service.pass(17);

    let permits = service.permits("db").unwrap();
    let (holders, waiters) = (&permits.holders[0], &permits.waiters[0]);
    assert_eq!(
        (holders.kind.as_deref(), holders.count, holders.oldest_seconds),
        (Some("report"), 2, 17.0)
    );
    assert_eq!((waiters.pool.as_deref(), waiters.count), (Some("orders"), 6));
    let diagnosis = service.diagnose("db").unwrap();
    assert_eq!(diagnosis.cause, Cause::Stalled);
    assert_says(
        &diagnosis.summary,
        &format!("2 with \"report\" tasks of pool \"orders\" at {}", file!()),
    );

    assert_says(&diagnosis.advice, "`millpond stacks orders`");
    let of_pool = service.diagnose("orders").unwrap();
    assert_says(&of_pool.summary, "wait for limiter \"db\"");
    assert_says(&of_pool.advice, "`millpond status db`");

    let summary = service.incidents().unwrap().incidents.remove(0);
    let incident =
        Incident::read(service.path(&format!("record/incident-{}.json", summary.id))).unwrap();
    assert!(incident.subjects.iter().map(|subject| &subject.name).eq(["orders", "db"]));
    assert_eq!(incident.subjects[1].first.permits.holders[0].count, 2);
    drop(closed);
}
