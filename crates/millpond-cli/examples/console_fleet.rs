//! The member of a real fleet that the console's browser tests drive:
//! `console_fleet CONFIG TOKEN PORT`.
//!
//! It prints its address as one line of JSON, and runs until its input ends. Each line of input is
//! a queue capacity to try on the instance named `a`, in a rollout that is then held.

use std::io::stdin;
use std::net::SocketAddr;
use std::time::Duration;

use millpond::BoxError;
use millpond_ops::{Admin, Registry};
use millpond_store::{Canaries, Fleet, FleetChange};
use serde_json::json;

fn main() -> Result<(), BoxError> {
    let [_, config, token, port] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: console_fleet CONFIG TOKEN PORT".into());
    };
    let registry = Registry::from_file(config)?;
    let _orders = registry.pool("orders")?;
    let fleet = Fleet::join(&registry)?;
    let address = SocketAddr::from(([127, 0, 0, 1], port.parse()?));
    let address = Admin::new(&registry).token(token).listen(address)?;
    println!("{}", json!({ "url": format!("http://{address}") }));

    for line in stdin().lines() {
        let change = FleetChange::to("orders").set("queue_capacity", line?.trim());
        let canaries = Canaries::Named(vec!["a".into()]);
        fleet.apply(change.canaries(canaries).guard(Duration::from_secs(2)).hold())?;
    }
    Ok(())
}
