//! A program that has no `tracing` subscriber.

use std::env;
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use crate::support::{DEADLINE, Service, assert_says, eventually};

const IS_CHILD: &str = "MILLPOND_TEST_UNHEARD";

#[test]
fn alerts_and_broken_configs_reach_standard_error_by_the_end_of_close() {
    if env::var_os(IS_CHILD).is_some() {
        let service = Service::new(
            "[pools.mail]\ncritical = true\nqueue_capacity = 0\n[pools.render]\nthreads = 1",
        );
        let pool = service.pool("mail").unwrap();
        service.save("[pools.mail]\nthraeds = 2");
        pool.pause();
        assert!(pool.execute(|| ()).is_err());
        let (render, (gate, closed)) = (service.pool("render").unwrap(), mpsc::channel::<()>());
        render.task("export").id("order-7").execute(move || _ = closed.recv()).unwrap();
        eventually(|| render.running().len() == 1);
        render.execute(|| ()).unwrap();
        service.pass(16);
        drop(gate);
        service.close(&[], Duration::ZERO, DEADLINE).unwrap();
        std::process::exit(0);
    }
    let test =
        "registry::unheard::alerts_and_broken_configs_reach_standard_error_by_the_end_of_close";
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", test])
        .env(IS_CHILD, "1")
        .output();
    let said = String::from_utf8(output.unwrap().stderr).unwrap();
    assert_says(&said, "millpond: keeping the last good config");
    assert_says(&said, "thraeds");
    assert_says(&said, "rule=rejections");
    assert_says(&said, &format!(r#"stuck="export \"order-7\", from {}"#, file!()));
}
