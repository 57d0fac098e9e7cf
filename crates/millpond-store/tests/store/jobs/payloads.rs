//! A payload or a result arrives unchanged, or is refused at once.

use std::collections::BTreeMap;
use std::time::Duration;

use millpond_store::{Attempt, ErrorKind, Job, JobState, NewJob};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::puppet::Puppet;
use crate::support::site::{Site, on_every_store};
use crate::support::{eager, pool, reaches, work};

on_every_store! {
    floats_arrive_bit_for_bit,
    a_result_that_json_would_change_fails_its_job,
    a_payload_that_this_worker_cannot_decode_is_retried,
    a_worker_holds_a_bounded_number_of_bytes,
}

/// Its handler returns what it was given.
#[derive(Serialize, Deserialize)]
struct Echo<T>(T);

impl<T: Serialize + DeserializeOwned + 'static> Job for Echo<T> {
    const KIND: &'static str = "echo";
    type Output = T;

    fn backoff(_: u32) -> Duration {
        crate::support::HOUR
    }
}

fn floats_arrive_bit_for_bit(site: &Site) {
    type Floats = (Vec<f64>, Vec<f32>);
    let mut random = fastrand::Rng::with_seed(2);
    let mut wide = vec![-0.0, f64::MIN_POSITIVE, f64::MAX, 5e-324];
    wide.extend((0..1000).map(|_| random.f64() * 1000.0));
    wide.extend((0..1000).map(|_| f64::from_bits(random.u64(..))).filter(|n| n.is_finite()));
    let narrow = (0..1000).map(|_| f32::from_bits(random.u32(..))).filter(|n| n.is_finite());
    let sent: Floats = (wide, narrow.collect());

    let jobs = site.open();
    let id = jobs.enqueue(&Echo(sent.clone())).unwrap();
    let echo = |Echo(floats): Echo<Floats>, _: &Attempt| Ok(floats);
    let _worker = eager(&jobs, &pool(1)).handle(echo).start().unwrap();
    let got = reaches(&jobs, id, JobState::Succeeded).output::<Echo<Floats>>().unwrap().unwrap();
    assert!(got.0.iter().map(|n| n.to_bits()).eq(sent.0.iter().map(|n| n.to_bits())));
    assert!(got.1.iter().map(|n| n.to_bits()).eq(sent.1.iter().map(|n| n.to_bits())));
}

#[test]
fn a_payload_that_json_would_change_is_refused() {
    #[derive(Serialize, Deserialize)]
    enum Reading {
        Named { value: Option<f32> },
        Pair(u8, Option<f64>),
    }
    #[derive(Serialize, Deserialize)]
    struct Lopsided {
        #[serde(skip_serializing_if = "String::is_empty")]
        note: String,
    }
    #[derive(Serialize, Deserialize)]
    struct Secret(#[serde(serialize_with = "as_text")] u8);
    fn as_text<S: serde::Serializer>(_: &u8, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str("hunter2")
    }
    let site = Site::sqlite();
    let jobs = site.open();
    let error = jobs.enqueue(&Echo(Secret(0))).unwrap_err().to_string();
    assert!(error.contains("invalid type: string") && !error.contains("hunter2"), "{error}");
    let deep = (0..200).fold(Value::Null, |inner, _| json!([inner]));
    let in_a_map = BTreeMap::from([(1, vec![Reading::Pair(1, Some(f64::NAN))])]);
    for (answer, words) in [
        (jobs.enqueue(&Echo(f64::NAN)), "NaN"),
        (jobs.enqueue(&Echo(Some(f64::INFINITY))), "inf"),
        (jobs.enqueue(&Echo(Reading::Named { value: Some(f32::NEG_INFINITY) })), "-inf"),
        (jobs.enqueue(&Echo(in_a_map)), "NaN"),
        (jobs.enqueue(&Echo(Some(None::<u8>))), "Some"),
        (jobs.enqueue(&Echo(Some(()))), "Some"),
        (jobs.enqueue(&Echo(Some(Value::Null))), "Some"),
        (jobs.enqueue(&Echo(deep)), "recursion limit"),
        (jobs.enqueue(&Echo(Lopsided { note: String::new() })), "missing field `note`"),
    ] {
        let error = answer.expect_err(words);
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(words), "{error}");
    }
    assert_eq!(jobs.stats().unwrap(), []);
    jobs.enqueue(&Echo((None::<f64>, (), Some(vec![None::<u8>]), u128::MAX, "null".to_owned())))
        .unwrap();
}

fn a_result_that_json_would_change_fails_its_job(site: &Site) {
    let jobs = site.open();
    let id = jobs.enqueue(&Echo(Some(0.0))).unwrap();
    let invert = |Echo(number): Echo<Option<f64>>, _: &Attempt| Ok(number.map(f64::recip));
    let _worker = eager(&jobs, &pool(1)).handle(invert).start().unwrap();
    let status = crate::support::finishes(&jobs, id);
    assert_eq!((status.state, status.attempts), (JobState::Dead, 1));
    assert!(status.errors[0].message.contains("inf"), "{:?}", status.errors);
}

/// river 1324: in a rolling deploy, the next attempt may find a newer worker.
fn a_payload_that_this_worker_cannot_decode_is_retried(site: &Site) {
    let jobs = site.open();
    let ids = jobs.enqueue_all([&work("newer"), &work("usual")]).unwrap();
    site.sql(&format!("UPDATE JOBS SET payload = '{{\"v\": 2}}' WHERE id = {}", ids[0]));
    let puppet = Puppet::start(eager(&jobs, &pool(1)));
    assert_eq!(puppet.next().name, "usual");
    reaches(&jobs, ids[1], JobState::Succeeded);
    let status = jobs.status(ids[0]).unwrap();
    assert_eq!(status.state, JobState::Scheduled);
    assert!(status.errors[0].message.contains("does not decode: invalid type: map"), "{status:?}");
}

fn a_worker_holds_a_bounded_number_of_bytes(site: &Site) {
    let jobs = site.open();
    let large = NewJob::new(&work("x".repeat(1_000_000)));
    let ids = jobs.enqueue_all(vec![large; 26]).unwrap();
    let puppet = Puppet::start(eager(&jobs, &pool(80)));
    let turns = Vec::from_iter((0..21).map(|_| puppet.next()));
    site.wait_for_renewal(ids[0]);
    assert_eq!(jobs.stats().unwrap()[0].running, 21);
    drop(turns);
    (21..26).for_each(|_| drop(puppet.next()));
}
