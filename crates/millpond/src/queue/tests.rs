//! The whole queue against a list that is searched from end to end, under seeded random use.

use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fastrand::Rng;

use super::*;
use crate::metrics::Kind;
use crate::task::{Job, Name, Options};
use crate::time::NEVER;

struct Listed {
    seq: Seq,
    priority: i32,
    key: Option<Key>,
    deadline: Nanos,
}

#[derive(Default)]
struct Rig {
    inbox: Inbox,
    queue: Queue,
    list: Vec<Listed>,
    running_keys: Vec<Key>,
    ran: Arc<AtomicU64>,
}

impl Rig {
    /// Adds a task that captures `WORDS` more words, and writes its number to `ran`.
    fn submit<const WORDS: usize>(&mut self, options: Options, deadline: Nanos, direct: bool) {
        let (tag, ran) = (Tag::new(Kind::DEFAULT, Location::caller(), 0), Arc::clone(&self.ran));
        let closure = |seq: Seq| {
            let words = [seq; WORDS];
            move || ran.store(words.iter().sum::<u64>() / WORDS as u64, Relaxed)
        };
        let (priority, key) = (options.priority, options.key);
        let terms = Terms { options, deadline, ..Terms::PLAIN };
        let seq = if direct {
            self.collect();
            let seq = self.inbox.next_seq(&terms.options);
            let job = Job::Closure(Box::new(closure(seq)));
            self.queue.push(Entry { tag: tag.numbered(seq), terms, context: None, job });
            seq
        } else {
            let mut task = self.inbox.push(tag, &terms.options, 8 + 8 * WORDS);
            let seq = task.seq();
            if !terms.is_plain() {
                task.put_terms(|| terms);
            }
            task.put_closure(closure(seq));
            seq
        };
        self.list.push(Listed { seq, priority, key, deadline });
    }

    fn submit_any(&mut self, random: &mut Rng, priorities: i32, keys: u32) {
        let mut options = Options::NONE;
        options.priority = random.i32(-priorities..=priorities);
        if keys > 0 && random.bool() {
            options.set_key(Name::of(random.u32(..keys)));
        }
        let mut deadline = NEVER;
        if random.u8(..) < 40 {
            (options.timeout, deadline) = (1, random.u64(..1_000));
        }
        let submit = random.choice([Self::submit::<1>, Self::submit::<11>, Self::submit::<31>]);
        submit.unwrap()(self, options, deadline, random.u8(..) < 8);
    }

    fn collect(&mut self) {
        self.queue.collect(&mut self.inbox);
        self.queue.sort(|_| ());
    }

    fn ready(&self) -> Vec<&Listed> {
        let mut held = self.running_keys.clone();
        let mut is_free = |key: Key| !held.contains(&key) && (held.push(key), true).1;
        self.list.iter().filter(|task| task.key.is_none_or(&mut is_free)).collect()
    }

    fn start_next(&mut self) {
        let best = self.ready().iter().map(|task| (Reverse(task.priority), task.seq)).min();
        let next = self.queue.next();
        assert_eq!(
            next.map(|(priority, place)| (Reverse(priority), self.queue.at(place).0.seq())),
            best
        );
        let Some((_, place)) = next else { return };

        let (mut task, mut tag) = (Runnable::empty(), *self.queue.at(place).0);
        self.queue.start(place, &mut task, &mut tag, &mut None);
        task.closure.call();
        assert_eq!(self.ran.load(Relaxed), tag.seq());
        let started = self.list.extract_if(.., |task| task.seq == tag.seq()).next().unwrap();
        self.running_keys.extend(started.key);
    }

    fn remove(&mut self, index: usize) {
        let seq = self.list.remove(index).seq;
        let Some(Entry { job: Job::Closure(closure), .. }) = self.queue.remove(seq) else {
            panic!()
        };
        closure();
        assert_eq!(self.ran.load(Relaxed), seq);
        assert!(self.queue.get(seq).is_none());
    }

    fn compare(&mut self) {
        let (queue, list) = (&self.queue, &self.list);
        assert_eq!((queue.len(), queue.ready()), (list.len(), self.ready().len()));
        assert_eq!(queue.blocked(), queue.len() - queue.ready());
        assert_eq!(queue.oldest().map(Tag::seq), list.first().map(|task| task.seq));
        let deadlines = list.iter().map(|task| (task.deadline, task.seq));
        assert_eq!(queue.next_deadline(), deadlines.filter(|(at, _)| *at != NEVER).min());
        let chunks: usize = queue.lanes.iter().map(Lane::chunks).sum();
        assert!(chunks <= 3 * LANES + list.len() / 7, "{chunks} chunks for {} tasks", list.len());

        self.queue.prepare_to_discard();
        assert_eq!(
            self.queue.victim(None),
            self.list.iter().map(|task| (task.priority, task.seq)).min()
        );
    }
}

#[test]
fn tasks_stay_whole_and_in_order_and_the_chunks_stay_dense() {
    for seed in 0..24 {
        let (mut random, mut rig) = (Rng::with_seed(seed), Rig::default());
        let (priorities, keys) = ([0, 1, 5][seed as usize % 3], [0, 1, 9, 0][seed as usize % 4]);
        for _ in 0..20 {
            for _ in 0..random.choice([1, 5, 300]).unwrap() {
                rig.submit_any(&mut random, priorities, keys);
            }
            rig.collect();
            for _ in 0..random.usize(..=rig.list.len()) {
                match random.u8(..3) {
                    0 => rig.remove(random.usize(..rig.list.len())),
                    1 => rig.running_keys.drain(..).for_each(|key| rig.queue.release(key)),
                    _ => rig.start_next(),
                }
            }
            rig.compare();
        }
    }
}
