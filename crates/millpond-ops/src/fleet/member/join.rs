//! Joins a registry to its fleet, and runs the threads that keep it there.

use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::follower::Follower;
use super::heartbeat::Heartbeat;
use super::host::Host;
use super::presence::{PATIENCE, Presence, Stage, State};
use crate::background::spawn;
use crate::clock::SECOND;
use crate::fleet::budget::BudgetLease;
use crate::fleet::identity::Identity;
use crate::fleet::status::status;
use crate::fleet::store::FleetStore;
use crate::{Error, ErrorKind, Registry};

/// How often an instance that is leaving says how many permits are still out.
const FAREWELL_BEAT: Duration = Duration::from_millis(200);

/// Makes `registry` an instance, and waits a little for its settings and its first shares.
///
/// A store that cannot be reached is no error, and one that refuses is.
pub fn join<S: FleetStore>(
    registry: &Registry,
    me: Identity,
    store: S,
) -> Result<Arc<Presence>, S::Error> {
    let (presence, heartbeat, follower) = enrol(registry, me, Arc::new(store))?;
    // With no buffer, a refusal counts as sent only if this thread has taken it.
    let (tell, first_news) = mpsc::sync_channel(0);
    let (beating, following) = (Arc::clone(&presence), Arc::clone(&presence));
    let started = spawn("millpond-follow", move || follow(follower, &following))
        .and_then(|()| spawn("millpond-fleet", move || beat(heartbeat, &beating, tell)));
    let outcome = match started.map(|()| first_news.recv_timeout(PATIENCE)) {
        Err(error) => Err(error.into()),
        Ok(Ok(refusal)) => Err(refusal),
        Ok(Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected)) => Ok(()),
    };
    if let Err(error) = outcome {
        presence.update(|state| state.wanted = Stage::Leaving);
        registry.parts().fleet.withdraw();
        return Err(error);
    }
    let weak: Weak<Presence> = Arc::downgrade(&presence);
    millpond::wait_at_exit(weak);
    registry.attach(LeaveOnDrop(Arc::clone(&presence)));
    Ok(presence)
}

/// Makes the parts of an instance, and starts no thread.
pub(in crate::fleet) fn enrol<S: FleetStore>(
    registry: &Registry,
    me: Identity,
    store: Arc<S>,
) -> Result<(Arc<Presence>, Heartbeat<S>, Follower), Error> {
    let leases = me.config.budgets.keys().map(|name| {
        let refused = |why: Error| {
            Error::new(ErrorKind::Invalid, format!("[fleet] has a budget for {name:?}: {why}"))
        };
        // Asking for the limiter keeps the registry from replacing it as unused.
        let limiter = registry.limiter(name).map_err(refused)?;
        let quota = registry.parts().catalog.entry(name)?.quota.clone();
        Ok(quota.map(|quota| BudgetLease::new(limiter, &me.config, quota)))
    });
    let leases: Vec<BudgetLease> =
        leases.filter_map(Result::transpose).collect::<Result<_, Error>>()?;

    let (viewed, fleet) = (Arc::clone(&store), me.config.name.clone());
    let presence = Arc::new(Presence::new(Box::new(move || {
        let status = status(&*viewed, &fleet).map_err(|error| error.to_string())?;
        serde_json::to_string(&status).map_err(|error| error.to_string())
    })));
    registry.parts().fleet.admit(Arc::<Presence>::clone(&presence))?;

    let (me, host) = (Arc::new(me), Host::new(registry));
    let follower = Follower::new(host.clone(), Arc::clone(&me), Arc::clone(&presence));
    let heartbeat = Heartbeat::new(store, me, host, Arc::clone(&presence), leases);
    Ok((presence, heartbeat, follower))
}

/// It does not wait for permits that are out, since its own thread may hold them.
struct LeaveOnDrop(Arc<Presence>);

impl Drop for LeaveOnDrop {
    fn drop(&mut self) {
        self.0.announce(Stage::Leaving);
    }
}

fn follow(mut follower: Follower, presence: &Presence) {
    while presence.wanted() == Stage::Staying {
        follower.step(Instant::now());
        presence.wait(SECOND, |state| state.revision.is_some() || state.wanted != Stage::Staying);
    }
}

/// `joining` gets a refusal, or is dropped once the program need wait no longer.
fn beat<S: FleetStore>(
    mut heartbeat: Heartbeat<S>,
    presence: &Presence,
    joining: SyncSender<S::Error>,
) {
    let mut joining = Some(joining);
    while presence.wanted() == Stage::Staying {
        let pause = match heartbeat.beat(Instant::now()) {
            Ok(pause) => {
                joining.take_if(|_| heartbeat.is_ready());
                pause
            }
            Err(error) => {
                let refused = joining.take().filter(|_| !S::is_outage(&error));
                // If the program has stopped waiting, the refusal shows in its health.
                if refused.is_some_and(|joining| joining.send(error).is_ok()) {
                    return;
                }
                heartbeat.retry_pause(Instant::now())
            }
        };
        // Instances that were started together drift apart.
        let pause = pause.mul_f64(1.0 - fastrand::f64() / 10.0);
        presence.wait(pause, |state| state.has_news || state.wanted != Stage::Staying);
    }
    loop {
        let stage = presence.wanted();
        if heartbeat.farewell(Instant::now(), stage == Stage::Exiting) {
            return;
        }
        presence.wait(FAREWELL_BEAT, |state: &State| state.wanted != stage);
    }
}
