//! A service that `.ci/last-release` builds on the last release, for the test of a fleet's upgrade.
//!
//! It uses every permit of `db` that it can get, and says when each use began and ended.

use std::time::{Duration, SystemTime};
use std::{env, io, thread};

use millpond::BoxError;

fn main() -> Result<(), BoxError> {
    let registry = millpond_ops::Registry::from_file(env::args().nth(1).ok_or("give a config")?)?;
    millpond_store::Fleet::join(&registry)?;
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
    for _ in 0..20 {
        let db = registry.limiter("db")?;
        thread::spawn(move || {
            while let Ok(_permit) = db.acquire().join() {
                let began = now();
                thread::sleep(Duration::from_millis(50));
                println!("{began} {}", now());
            }
        });
    }
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(())
}
