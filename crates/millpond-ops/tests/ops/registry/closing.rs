use std::sync::mpsc;
use std::time::Duration;

use millpond::State;
use millpond_ops::{ErrorKind, Registry};

use crate::support::{DEADLINE, Service, assert_refused, eventually};

const CONFIG: &str = "[defaults]\nthreads = 1\n[pools.audit]\n[pools.front]\n[pools.back]\n";

fn on_the_real_clock() -> (Registry, Service) {
    let folder = Service::stopped(CONFIG);
    (Registry::from_file(folder.path("millpond.toml")).unwrap(), folder)
}

#[test]
fn a_pool_takes_tasks_from_those_that_close_before_it() {
    let service = Service::new(CONFIG);
    let [front, back] = ["front", "back"].map(|name| service.pool(name).unwrap());
    let own = front.clone();
    let fed = front.submit(move || {
        eventually(|| own.state() == State::ShuttingDown);
        back.submit(|| 7)
    });
    let report = service.close(&["front", "back"], DEADLINE, DEADLINE).unwrap();
    assert!(report.is_clean());
    let names: Vec<_> = report.pools.iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["front", "back", "audit"]);
    assert_eq!(fed.unwrap().join().unwrap().unwrap().join().unwrap(), 7);
}

#[test]
fn a_stuck_task_is_reported_and_the_other_pools_still_close() {
    let ((registry, _folder), (release, held)) = (on_the_real_clock(), mpsc::channel::<()>());
    let front = registry.pool("front").unwrap();
    let _stuck = front.task("stuck").submit(move || held.recv()).unwrap();
    eventually(|| !registry.running("front").unwrap().is_empty());
    front.task("behind").execute(|| ()).unwrap();

    let moment = Duration::from_millis(20);
    let report = registry.close(&["front", "back"], moment, moment).unwrap();
    assert!(!report.is_clean());
    let (_, left) = &report.pools[0];
    assert_eq!(
        (left.still_running[0].kind(), left.unstarted[0].info().kind()),
        ("stuck", "behind")
    );
    eventually(|| registry.status("audit").unwrap().state == "terminated");
    drop(release);
}

#[test]
fn a_close_that_cuts_a_task_short_is_not_clean() {
    let (registry, _folder) = on_the_real_clock();
    let front = registry.pool("front").unwrap();
    front.task("export").execute(|| drop(millpond::current::sleep(DEADLINE))).unwrap();
    eventually(|| !registry.running("front").unwrap().is_empty());

    let report = registry.close(&["front"], Duration::ZERO, DEADLINE).unwrap();
    assert_eq!(report.pools[0].1.interrupted[0].kind(), "export");
    assert!(!report.is_clean());
}

#[test]
fn an_unknown_name_closes_nothing() {
    let service = Service::new(CONFIG);
    let closed = service.close(&["front", "bakc"], DEADLINE, DEADLINE);
    assert_refused(closed, ErrorKind::NotFound, "back");
    assert_eq!(service.status("front").unwrap().state, "running");
}

#[tokio::test]
async fn it_can_be_dropped_in_async_code() {
    let (registry, _folder) = on_the_real_clock();
    registry.watch_executor("tokio", tokio::runtime::Handle::current()).unwrap();
    let front = registry.pool("front").unwrap();
    drop(registry);
    assert_eq!(front.run(|| 7).await.unwrap(), 7);
}

#[test]
fn it_can_be_dropped_on_its_own_pools_worker() {
    let ((registry, _folder), (hand_over, handed)) = (on_the_real_clock(), mpsc::channel());
    let dropped = registry.pool("front").unwrap().submit(move || drop(handed.recv())).unwrap();
    hand_over.send(registry).unwrap();
    assert!(dropped.wait_timeout(DEADLINE));
    dropped.join().unwrap();
}
