//! A service that `.ci/last-release` builds on the last release, for the tests of an upgrade.
//!
//! It enqueues and runs jobs until its input ends, and holds the job named `held` until then.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, io, thread};

use millpond::{BoxError, Pool};
use millpond_store::{Attempt, Job, Jobs, NewJob};

#[derive(serde::Serialize, serde::Deserialize)]
struct Work(String);

impl Job for Work {
    const KIND: &'static str = "work";
    type Output = String;
}

const MOMENT: Duration = Duration::from_millis(2);
const HOUR: Duration = Duration::from_secs(3600);

fn main() -> Result<(), BoxError> {
    let jobs = Jobs::open(env::args().nth(1).ok_or("give a store's path or URL")?)?;
    let is_over = Arc::new(AtomicBool::new(false));
    let (ending, handler_ends) = (Arc::clone(&is_over), Arc::clone(&is_over));
    thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        ending.store(true, Ordering::Relaxed);
    });
    let handle = move |Work(name), attempt: &Attempt| {
        println!("ran {}", attempt.id().ok_or("it has no id")?);
        while name == "held" && !handler_ends.load(Ordering::Relaxed) {
            thread::sleep(MOMENT);
        }
        Ok(name)
    };
    let pool = Pool::builder("jobs").threads(4).build()?;
    let worker = jobs.worker(&pool).lease(HOUR).poll(MOMENT * 5).handle(handle).start()?;
    println!("acked {}", jobs.enqueue(&Work("held".into()))?);
    for number in (0_u32..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
        let job = NewJob::new(&Work(format!("old {number}")));
        println!("acked {}", jobs.enqueue(if number % 2 == 0 { job.unique_key(number) } else { job })?);
        thread::sleep(MOMENT);
    }
    worker.close(HOUR, HOUR);
    Ok(())
}
