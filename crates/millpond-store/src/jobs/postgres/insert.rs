//! Groups the inserts that arrive during one commit into the next.

use std::collections::VecDeque;
use std::time::Instant;

use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio_postgres::error::SqlState;

use super::{column, held_keys};
use crate::jobs::store::{Receipt, Row};
use crate::jobs::{Enqueued, JobId, limits};
use crate::postgres::{Connection, Database, LIMIT, Param, Pool, Result};
use crate::reply::Reply;
use crate::{Error, ErrorKind};

#[derive(Debug)]
pub(super) struct Inserter(UnboundedSender<Request>);

struct Request {
    rows: Vec<Row>,
    receipt: Option<Receipt>,
    reply: Reply<Vec<Enqueued>>,
    /// When its group first met a lock.
    blocked_since: Option<Instant>,
}

impl Inserter {
    pub(super) fn start(database: &Database) -> Self {
        let (sender, inbox) = mpsc::unbounded_channel();
        let (set_aside, aside) = mpsc::unbounded_channel();
        let place = database.place().to_owned();
        let same_place = place.clone();
        database.spawn(async move |pool| serve(pool, &place, inbox, set_aside).await);
        database.spawn(async move |pool| serve_aside(pool, &same_place, aside).await);
        Self(sender)
    }

    pub(super) fn send(
        &self,
        rows: Vec<Row>,
        receipt: Option<Receipt>,
        reply: Reply<Vec<Enqueued>>,
    ) {
        // A request that is refused drops its reply, which tells the caller.
        let _ = self.0.send(Request { rows, receipt, reply, blocked_since: None });
    }
}

impl Request {
    fn keys(&self) -> impl Iterator<Item = held_keys::Key<'_>> {
        self.rows.iter().filter_map(|row| Some((row.kind, row.unique_key.as_deref()?)))
    }

    /// Gives it back, unless it has waited too long.
    fn go_on_waiting(mut self, place: &str) -> Option<Self> {
        if self.blocked_since.get_or_insert_with(Instant::now).elapsed() < LIMIT {
            return Some(self);
        }
        let message = format!(
            "{place} did not store the job: an open transaction has held its unique key, or the \
             table, for {LIMIT:?}"
        );
        self.reply.send(Err(Error::new(ErrorKind::Unavailable, message)));
        None
    }
}

/// When a group meets a lock, its requests with keys are set aside, so that they hold up no others.
async fn serve(
    pool: &Pool,
    place: &str,
    mut inbox: UnboundedReceiver<Request>,
    set_aside: UnboundedSender<Request>,
) {
    let mut queue: VecDeque<Request> = VecDeque::new();
    while fill(&mut queue, &mut inbox).await {
        let blocked: Vec<Request> = store(pool, next_group(&mut queue)).await;
        for request in blocked.into_iter().rev().filter_map(|it| it.go_on_waiting(place)) {
            if request.keys().next().is_some() {
                let _ = set_aside.send(request);
            } else {
                queue.push_front(request);
            }
        }
    }
}

/// Asks again and again which keys are held, and stores the requests that have none of those.
async fn serve_aside(pool: &Pool, place: &str, mut inbox: UnboundedReceiver<Request>) {
    let mut queue: VecDeque<Request> = VecDeque::new();
    while fill(&mut queue, &mut inbox).await {
        let held = match held_keys::among(pool, queue.iter().flat_map(Request::keys)).await {
            Ok(held) => held,
            Err(error) => {
                queue.drain(..).for_each(|request| request.reply.send(Err(error.clone())));
                continue;
            }
        };
        let are_free: Vec<bool> =
            queue.iter().map(|request| !request.keys().any(|key| held.contains(&key))).collect();
        let mut free = VecDeque::new();
        let mut blocked = Vec::new();
        for (request, is_free) in queue.drain(..).zip(are_free) {
            if is_free { free.push_back(request) } else { blocked.push(request) }
        }
        if free.is_empty() {
            tokio::time::sleep(held_keys::PAUSE).await;
        }
        while !free.is_empty() {
            blocked.extend(store(pool, next_group(&mut free)).await);
        }
        queue.extend(blocked.into_iter().filter_map(|request| request.go_on_waiting(place)));
    }
}

/// Adds what has arrived, and waits if there is nothing to do. False once nothing more can arrive.
async fn fill(queue: &mut VecDeque<Request>, inbox: &mut UnboundedReceiver<Request>) -> bool {
    if queue.is_empty() {
        queue.extend(inbox.recv().await);
    }
    queue.extend(std::iter::from_fn(|| inbox.try_recv().ok()));
    !queue.is_empty()
}

/// A request with a receipt goes by itself.
fn next_group(queue: &mut VecDeque<Request>) -> Vec<Request> {
    let mut jobs = 0;
    let mut bytes = 0;
    let fits = |request: &&Request| {
        jobs += request.rows.len();
        bytes += request.rows.iter().map(|row| row.payload.len()).sum::<usize>();
        request.receipt.is_none() && jobs <= limits::BATCH && bytes <= limits::TRANSFER_BYTES
    };
    let size = queue.iter().take_while(fits).count().max(1);
    queue.drain(..size).collect()
}

/// Answers every request, or gives them all back if they met a lock.
async fn store(pool: &Pool, group: Vec<Request>) -> Vec<Request> {
    match pool.call(LIMIT, async |db| insert(db, &group).await).await {
        Ok(None) => return group,
        Ok(Some(answers)) => {
            let mut answers = answers.into_iter();
            for Request { rows, reply, .. } in group {
                reply.send(Ok(answers.by_ref().take(rows.len()).collect()));
            }
        }
        Err(error) => group.into_iter().for_each(|request| request.reply.send(Err(error.clone()))),
    }
    Vec::new()
}

/// `None` if it met a lock, and stored nothing.
async fn insert(db: &Connection, group: &[Request]) -> Result<Option<Vec<Enqueued>>> {
    let rows = || group.iter().flat_map(|request| &request.rows);
    let receipt: Option<Receipt> = group[0].receipt;
    let params: [&dyn Param; 10] = [
        &column(rows(), |row| row.kind),
        &column(rows(), |row| row.payload.as_str()),
        &column(rows(), |row| row.delay.as_secs_f64()),
        &column(rows(), |row| row.priority),
        &column(rows(), |row| row.unique_key.as_deref()),
        &column(rows(), |row| row.trace.as_deref()),
        &column(rows(), |row| row.error.as_deref()),
        &column(rows(), |row| row.dead),
        &receipt.map(|receipt| receipt.sender),
        &receipt.map(|receipt| receipt.batch),
    ];
    let sql = "SELECT * FROM millpond._insert_2($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)";
    let row = match db.query_one(sql, &params).await {
        Err(failure) if failure.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => return Ok(None),
        answer => answer?,
    };
    let (ids, duplicates): (Vec<i64>, Vec<i64>) = (row.try_get(0)?, row.try_get(1)?);
    let mut answers =
        Vec::from_iter(ids.into_iter().map(|id| Enqueued { id: JobId(id), is_new: true }));
    for place in duplicates {
        answers[place as usize - 1].is_new = false;
    }
    Ok(Some(answers))
}
