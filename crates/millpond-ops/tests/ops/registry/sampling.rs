use std::sync::Mutex;

use millpond_ops::{DownstreamGauge, ErrorKind, Executor, ExecutorReading, Window};

use crate::support::{Load, Service, assert_refused, secs};

const CONFIG: &str = "[pools.mail]\nthreads = 1\n[pools.orders]\nthreads = 4\n";

#[test]
fn a_window_gives_the_rates_and_times_of_its_period() {
    let service = Service::new(CONFIG);
    Load::on(&service, "orders").run(10, 3);
    let window = service.window("orders").unwrap();
    let last = window.last(secs(5)).summary();
    assert_eq!((last.seconds, last.arrival_rate, last.completion_rate), (5.0, 3.0, 3.0));
    assert_eq!((last.mean_busy_threads, last.kinds[0].mean_run_time_seconds), (3.0, Some(1.0)));
    assert!((last.run_time_seconds.unwrap().p99 - 1.0).abs() < 0.07);
    let steps: Vec<_> = window.series(secs(4)).iter().map(|step| step.counts.submitted).collect();
    assert_eq!(steps, [6, 12, 12]);

    let stored: Window = serde_json::from_str(&serde_json::to_string(&window).unwrap()).unwrap();
    assert_eq!(stored.summary().counts, window.summary().counts);
}

#[test]
fn the_history_holds_fifteen_minutes_and_stops_growing() {
    let service = Service::new(CONFIG);
    service.pool("mail").unwrap().submit(|| ()).unwrap().join().unwrap();
    let whole = || service.window("mail").unwrap().summary();
    service.pass(15 * 60);
    assert_eq!((whole().seconds, whole().counts.succeeded), (900.0, 1));
    service.pass(100);
    assert_eq!((whole().seconds, whole().counts.succeeded), (960.0, 0));
}

#[test]
fn a_gauge_reaches_the_pools_that_depend_on_it_and_its_faults_leave_gaps() {
    let service = Service::new(CONFIG);
    let values = Mutex::new(vec![4.0, f64::NAN, 2.0]);
    let read = move || values.lock().unwrap().pop().expect("the gauge has run dry");
    service.add_gauge(DownstreamGauge::new("db", read).pool("orders")).unwrap();
    service.pass(3);
    assert_eq!(service.status("orders").unwrap().recent.downstream[0].value, 3.0);
    assert!(service.status("mail").unwrap().recent.downstream.is_empty());
    assert_eq!(service.overview().downstream[0].value, 4.0);
    service.tick();
    assert!(service.overview().downstream.is_empty());
    assert_eq!(service.window("orders").unwrap().summary().seconds, 4.0);

    assert_refused(
        service.add_gauge(DownstreamGauge::new("db", || 0.0)),
        ErrorKind::Conflict,
        "taken",
    );
    let never = DownstreamGauge::new("cache", || 0.0).saturated_at(0.0);
    assert_refused(service.add_gauge(never), ErrorKind::Invalid, "saturated_at");
}

#[test]
fn a_foreign_executor_has_a_history_and_a_name_of_its_own() {
    #[derive(Default)]
    struct TwoBusy(Mutex<ExecutorReading>);

    impl Executor for TwoBusy {
        fn read(&self) -> ExecutorReading {
            let mut reading = self.0.lock().unwrap();
            reading.busy_time += secs(2);
            *reading
        }
    }

    let service = Service::new(CONFIG);
    service.watch_executor("legacy", TwoBusy::default()).unwrap();
    service.pass(3);
    assert_eq!(service.window("legacy").unwrap().summary().mean_busy_threads, 2.0);
    for name in ["legacy", "mail"] {
        assert_refused(
            service.watch_executor(name, TwoBusy::default()),
            ErrorKind::Conflict,
            "taken",
        );
    }
}

#[test]
fn a_tokio_runtime_is_watched() {
    let service = Service::new(CONFIG);
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    service.watch_executor("tokio", runtime.handle().clone()).unwrap();
    let _waiting = [runtime.spawn(async {}), runtime.spawn(async {})];
    service.tick();
    let seen = &service.overview().executors[0];
    assert_eq!((seen.threads, seen.queued, seen.tasks), (1, 2, 2));
}
