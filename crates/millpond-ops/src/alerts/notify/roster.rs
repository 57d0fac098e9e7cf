//! A registry's notifiers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::channel::{Custom, News};
use super::clock::Clock;
use super::handle::NotifierHandle;
use super::log::Log;
use super::open::open;
use super::outbox::Outbox;
use super::{Notifier, NotifierHealth};
use crate::config::{NotifyConfig, Receiver};
use crate::lock::Lock;
use crate::{Alert, Error, ErrorKind, Severity};

pub(crate) struct Notifiers {
    clock: Clock,
    roster: Lock<Roster>,
}

#[derive(Default)]
struct Roster {
    configured: Vec<Configured>,
    added: Vec<NotifierHandle>,
    /// The log, from the first alert that has nowhere else to go until there is somewhere.
    fallback: Option<NotifierHandle>,
}

/// A notifier of the config. A reload that keeps it shares its handle with the roster before.
pub(crate) struct Configured {
    name: String,
    receiver: Receiver,
    handle: Arc<NotifierHandle>,
}

impl Roster {
    fn outboxes(&self) -> impl Iterator<Item = &Arc<Outbox>> {
        let configured = self.configured.iter().map(|one| &*one.handle);
        configured.chain(&self.added).chain(&self.fallback).map(|handle| &handle.0)
    }
}

impl Notifiers {
    pub(crate) fn new(manual: bool) -> Self {
        Self { clock: if manual { Clock::manual() } else { Clock::Real }, roster: Lock::default() }
    }

    /// Moves a manual clock, and wakes each notifier to look at it.
    pub(crate) fn advance(&self, by: Duration) {
        self.clock.advance(by);
        self.roster.lock().outboxes().for_each(|outbox| outbox.update(|_| ()));
    }

    /// Queues `news` for every notifier, and never waits for one. `firing` is all that fires now.
    pub(crate) fn send(&self, news: Vec<Alert>, firing: &[Alert]) {
        let news: Vec<News> = news.into_iter().map(Arc::new).collect();
        let mut roster = self.roster.lock();
        if !news.is_empty() && roster.outboxes().next().is_none() {
            match NotifierHandle::start("log", Severity::Info, Box::new(Log), Clock::Real) {
                Ok(log) => roster.fallback = Some(log),
                Err(error) => {
                    millpond::report!(error, %error, lost = news.len(), "alerts were lost")
                }
            }
        }
        roster.outboxes().for_each(|outbox| outbox.post(&news, firing));
    }

    pub(crate) fn add(&self, name: &str, notifier: impl Notifier) -> Result<(), Error> {
        let channel = Box::new(Custom(notifier));
        let handle = NotifierHandle::start(name, Severity::Info, channel, self.clock.clone())?;
        let mut roster = self.roster.lock();
        roster.fallback = None;
        if roster.outboxes().any(|outbox| outbox.name() == name) {
            let message = format!("a notifier is already named {name:?}; choose another name");
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        roster.added.push(handle);
        Ok(())
    }

    /// Starts the notifiers that are new in a config. Nothing changes before [`install`](Self::install).
    pub(crate) fn prepare(
        &self,
        wanted: &[NotifyConfig],
        source: &str,
    ) -> Result<Vec<Configured>, Error> {
        let roster = self.roster.lock();
        let added: Vec<_> = roster.added.iter().map(|handle| handle.0.name()).collect();
        let mut old: Vec<_> = roster
            .configured
            .iter()
            .map(|one| (one.receiver.clone(), Arc::clone(&one.handle)))
            .collect();
        drop(roster);

        let (mut channels, mut problems) = (Vec::new(), Vec::new());
        for entry in wanted {
            let channel = if added.contains(&entry.name) {
                Err(format!(
                    "name: the program has a notifier named {:?}; choose another",
                    entry.name
                ))
            } else {
                open(&entry.receiver)
            };
            match channel {
                Ok(channel) => channels.push(channel),
                Err(problem) => problems.push(format!("{source}:{}: notify.{problem}", entry.line)),
            }
        }
        if !problems.is_empty() {
            return Err(Error::new(ErrorKind::Config, problems.join("\n")));
        }
        let each =
            wanted.iter().zip(channels).map(|(NotifyConfig { name, receiver, .. }, channel)| {
                let handle = match old.iter().position(|(before, _)| before == receiver) {
                    Some(at) => old.remove(at).1,
                    None => Arc::new(NotifierHandle::start(
                        name,
                        receiver.severity,
                        channel,
                        self.clock.clone(),
                    )?),
                };
                Ok(Configured { name: name.clone(), receiver: receiver.clone(), handle })
            });
        each.collect()
    }

    pub(crate) fn install(&self, configured: Vec<Configured>) {
        let mut roster = self.roster.lock();
        for one in &configured {
            one.handle.0.name.lock().clone_from(&one.name);
            roster.fallback = None;
        }
        roster.configured = configured;
    }

    pub(crate) fn flush(&self, timeout: Duration) -> bool {
        let start = Instant::now();
        let outboxes: Vec<_> = self.roster.lock().outboxes().cloned().collect();
        outboxes.iter().all(|outbox| outbox.flush(timeout.saturating_sub(start.elapsed())))
    }

    pub(crate) fn health(&self) -> Vec<NotifierHealth> {
        self.roster.lock().outboxes().map(|outbox| outbox.health()).collect()
    }
}
