//! When a schedule's slots are, and which of them are due.

use std::collections::VecDeque;
use std::fmt;
use std::time::{Duration, SystemTime};

use croner::parser::{CronParser, FixedTimeRule, Year};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::{Error, ErrorKind};

/// Bytes in an expression. Listing every second, minute, hour and day takes about half of it.
const LONGEST_EXPRESSION: usize = 1024;
const MOST_CATCH_UP: u32 = 10_000;
/// Under `catch_up(0)`, a slot counts as missed once it is this old.
const LATE: Duration = Duration::from_secs(60);

/// The times at which a [schedule](crate::WorkerBuilder::schedule) runs, which are its *slots*.
///
/// ```
/// use millpond_store::Cron;
///
/// let nightly = Cron::new("0 3 * * *", "Asia/Ho_Chi_Minh")?;
/// let often = Cron::new("*/10 * * * * *", "UTC")?.catch_up(0); // Six fields: seconds first.
/// # Ok::<(), millpond_store::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Cron {
    pattern: croner::Cron,
    zone: TimeZone,
    pub(super) expression: String,
    pub(super) zone_name: String,
    catch_up: u32,
    pub(super) allows_overlap: bool,
}

/// The slots of a span of time.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Due {
    /// Those that are to run, oldest first.
    pub(super) slots: VecDeque<SystemTime>,
    /// The first of those that are passed over, all of which are older.
    pub(super) first_missed: Option<SystemTime>,
}

impl Cron {
    /// Reads a cron expression, whose times are in a named zone such as `Europe/Berlin` or `UTC`.
    ///
    /// The fields are minute, hour, day of the month, month and day of the week, on which Sunday is
    /// 0 or 7. A sixth field, for seconds, goes first.
    ///
    /// A time of day that daylight saving repeats runs once, and one that it skips runs as the gap
    /// ends. An expression that matches every hour keeps its pace through both.
    ///
    /// Names such as `MON-FRI`, `L` for the last day, and `@daily` work too. Write a range past
    /// midnight as `22-23,0-2`. If both the day and the weekday are given, either one matches.
    pub fn new(expression: &str, zone: &str) -> Result<Self, Error> {
        let invalid = |message: String| Error::new(ErrorKind::Invalid, message);
        if expression.len() > LONGEST_EXPRESSION {
            return Err(invalid(format!(
                "a cron expression has at most {LONGEST_EXPRESSION} bytes"
            )));
        }
        let expression = Vec::from_iter(expression.split_whitespace()).join(" ");
        let pattern = parse(&expression).map_err(|why| {
            invalid(format!("the cron expression {expression:?} is wrong: {why}"))
        })?;
        let known = TimeZone::get(zone.trim()).ok().filter(|zone| !zone.is_unknown());
        let Some(known) = known else {
            let advice = "give its IANA name, such as Europe/Berlin or UTC";
            return Err(invalid(format!("there is no time zone {zone:?}; {advice}")));
        };
        let zone_name = known.iana_name().unwrap_or(zone.trim()).to_owned();
        let cron = Self {
            pattern,
            zone: known,
            expression,
            zone_name,
            catch_up: 1,
            allows_overlap: false,
        };
        if cron.next_after(SystemTime::now()).is_none() {
            return Err(invalid(format!(
                "the cron expression {:?} matches no day",
                cron.expression
            )));
        }
        Ok(cron)
    }

    /// How many of the latest slots are made up after downtime, or after a run that outlasted them;
    /// default 1, at most 10,000. At 0, a slot that is over a minute old does not run.
    pub fn catch_up(self, slots: u32) -> Self {
        Self { catch_up: slots.min(MOST_CATCH_UP), ..self }
    }

    /// Enqueues each slot on time, even while the job of an earlier one is unfinished.
    pub fn allow_overlap(self) -> Self {
        Self { allows_overlap: true, ..self }
    }

    /// The first slot after `time`.
    pub fn next_after(&self, time: SystemTime) -> Option<SystemTime> {
        let second = Timestamp::from_second(Timestamp::try_from(time).ok()?.as_second()).ok()?;
        let local = second.to_zoned_datetime(self.zone.clone());
        self.pattern.find_next_occurrence(&local, false).ok()?.timestamp().try_into().ok()
    }

    /// The same rules for late and overlapping runs, with the slots of `other`.
    pub(super) fn with_slots_of(&self, other: Self) -> Self {
        Self { catch_up: self.catch_up, allows_overlap: self.allows_overlap, ..other }
    }

    /// Of the slots after `handled_until`, up to `now`.
    pub(super) fn due(&self, handled_until: SystemTime, now: SystemTime) -> Due {
        let Some(first) = self.next_after(handled_until).filter(|&first| first <= now) else {
            return Due::default();
        };
        let wanted = self.catch_up.max(1) as usize;
        // The search widens backwards from now, so a year of downtime is not read slot by slot.
        let mut span = Duration::from_secs(1);
        let mut slots = loop {
            let from = now.checked_sub(span).map_or(handled_until, |from| from.max(handled_until));
            let slots = std::iter::successors(self.next_after(from), |&slot| self.next_after(slot));
            let slots = VecDeque::from_iter(slots.take_while(|&slot| slot <= now));
            if slots.len() >= wanted || from == handled_until {
                break slots;
            }
            span *= 2;
        };
        slots.drain(..slots.len().saturating_sub(wanted));
        if self.catch_up == 0 {
            slots.retain(|&slot| slot + LATE >= now);
        }
        Due { first_missed: Some(first).filter(|first| slots.front() != Some(first)), slots }
    }
}

/// Each field's name, and how many values it has.
const FIELDS: [(&str, u32); 6] =
    [("second", 60), ("minute", 60), ("hour", 24), ("day", 31), ("month", 12), ("weekday", 7)];

fn read(expression: &str, rule: FixedTimeRule) -> Result<croner::Cron, String> {
    // Steps such as `5/15` are what other schedulers take for `5-59/15`.
    let parser = CronParser::builder().year(Year::Disallowed).sloppy_ranges(true);
    parser.fixed_time_rule(rule).build().parse(expression).map_err(|error| error.to_string())
}

/// Reads each field by itself, so that an error can name it.
fn check_fields(expression: &str) -> Result<(), String> {
    let fields: Vec<&str> = expression.split_whitespace().collect();
    if !(5..=6).contains(&fields.len()) {
        let found = fields.len();
        return Err(format!("it needs five fields, or six with seconds first, and has {found}"));
    }
    for (place, field) in (FIELDS.len() - fields.len()..).zip(fields) {
        let (name, values) = FIELDS[place];
        let mut alone = ["*"; FIELDS.len()];
        alone[place] = field;
        read(&alone.join(" "), FixedTimeRule::All)
            .map_err(|why| format!("the {name} is {field:?} ({why})"))?;
        let mut steps = field.split(',').filter_map(|part| part.split_once('/')?.1.parse().ok());
        if steps.any(|step: u32| step > values) {
            return Err(format!("the {name} is {field:?}, but its step can be at most {values}"));
        }
    }
    Ok(())
}

fn parse(expression: &str) -> Result<croner::Cron, String> {
    if !expression.starts_with('@') {
        check_fields(expression)?;
    }
    let by_the_wall_clock = read(expression, FixedTimeRule::All)?;
    let hours = &by_the_wall_clock.pattern;
    if (0..24).all(|hour| hours.hour_match(hour).unwrap_or(false)) {
        return read(expression, FixedTimeRule::SingleValue);
    }
    Ok(by_the_wall_clock)
}

impl fmt::Debug for Cron {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cron")
            .field("expression", &self.expression)
            .field("zone", &self.zone_name)
            .field("catch_up", &self.catch_up)
            .field("allows_overlap", &self.allows_overlap)
            .finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(time: &str) -> SystemTime {
        time.parse::<Timestamp>().unwrap().try_into().unwrap()
    }

    /// The first slots after `from`, as the zone's clocks show them.
    fn slots(expression: &str, zone: &str, from: &str, count: usize) -> Vec<String> {
        let cron = Cron::new(expression, zone).unwrap();
        let all = std::iter::successors(cron.next_after(at(from)), |&slot| cron.next_after(slot));
        let show = |slot| {
            let zoned = Timestamp::try_from(slot).unwrap().to_zoned_datetime(cron.zone.clone());
            zoned.strftime("%d %H:%M%:z").to_string()
        };
        all.take(count).map(show).collect()
    }

    #[test]
    fn a_skipped_time_runs_once_as_the_gap_ends() {
        let spring = |expression| slots(expression, "Europe/Berlin", "2026-03-28T12:00Z", 2);
        assert_eq!(spring("30 2 * * *"), ["29 03:00+02:00", "30 02:30+02:00"]);
        assert_eq!(spring("30 2,3 * * *"), ["29 03:00+02:00", "29 03:30+02:00"]);
        assert_eq!(spring("*/20 2 * * *"), ["29 03:00+02:00", "30 02:00+02:00"]);
        let midnight = slots("@daily", "America/Santiago", "2026-09-05T12:00Z", 2);
        assert_eq!(midnight, ["06 01:00-03:00", "07 00:00-03:00"]);
        let half_hour = slots("15 2 * * *", "Australia/Lord_Howe", "2026-10-03T00:00Z", 2);
        assert_eq!(half_hour, ["04 02:30+11:00", "05 02:15+11:00"]);
    }

    #[test]
    fn a_repeated_time_runs_once() {
        let autumn = |expression, from| slots(expression, "Europe/Berlin", from, 2);
        let once = ["25 02:30+02:00", "26 02:30+01:00"];
        assert_eq!(autumn("30 2 * * *", "2026-10-24T12:00Z"), once);
        let listed = ["25 02:30+02:00", "25 03:30+01:00"];
        assert_eq!(autumn("30 2-3 * * *", "2026-10-24T12:00Z"), listed);
        let from_the_second_pass = autumn("30 2 * * *", "2026-10-25T01:10Z");
        assert_eq!(from_the_second_pass[0], "26 02:30+01:00");
    }

    #[test]
    fn an_hourly_schedule_keeps_its_pace() {
        let cron = Cron::new("30 * * * *", "Europe/Berlin").unwrap();
        for change in ["2026-03-28T22:30Z", "2026-10-24T22:30Z"] {
            for hour in (0..6).map(|hours| at(change) + Duration::from_secs(3600 * hours)) {
                assert_eq!(cron.next_after(hour), Some(hour + Duration::from_secs(3600)));
            }
        }
    }

    #[test]
    fn expressions_are_read_as_people_write_them() {
        let first = |expression| slots(expression, " utc ", "2026-06-01T00:00:00.5Z", 1).remove(0);
        assert_eq!(first(" 0\t3  * * *\r\n"), "01 03:00+00:00");
        assert_eq!(first("0 0 9 ? * tue-FRI"), "02 09:00+00:00");
        assert_eq!(first("5/15 * * * *"), "01 00:05+00:00");
        assert_eq!(first("0 0 L * *"), "30 00:00+00:00");
        assert_eq!(first("0 0 * * 7"), first("0 0 * * 0"));
    }

    #[test]
    fn a_refusal_names_the_cause() {
        for (expression, zone, words) in [
            ("", "UTC", "has 0"),
            ("0 3 * *", "UTC", "five fields"),
            ("0 0 3 * * * 2030", "UTC", "has 7"),
            ("0 25 * * *", "UTC", "the hour is \"25\""),
            ("*/90 * * * *", "UTC", "at most 60"),
            ("0 3 * * FUNDAY", "UTC", "is wrong"),
            ("*/0 * * * *", "UTC", "is wrong"),
            ("@reboot", "UTC", "is wrong"),
            ("0 3 30 2 *", "UTC", "matches no day"),
            ("0 3 * * *", "Asia/Hanoi City", "no time zone \"Asia/Hanoi City\""),
            ("0 3 * * *", "+07:00", "IANA"),
            ("0 3 * * *", "", "IANA"),
        ] {
            let error = Cron::new(expression, zone).unwrap_err().to_string();
            assert!(error.contains(words), "{expression}: {error}");
        }
    }

    #[test]
    fn the_latest_missed_slots_are_due() {
        let since = at("2025-01-01T12:00Z");
        let now = at("2026-06-10T12:00Z");
        let nightly = Cron::new("0 3 * * *", "UTC").unwrap();
        let due = |slots: &[&str], first_missed: Option<&str>| Due {
            slots: slots.iter().map(|slot| at(slot)).collect(),
            first_missed: first_missed.map(at),
        };
        let last = "2026-06-10T03:00Z";
        let first = Some("2025-01-02T03:00Z");
        assert_eq!(nightly.due(since, now), due(&[last], first));
        assert_eq!(nightly.due(at(last), now), due(&[], None));
        assert_eq!(nightly.due(at("2026-06-09T03:00Z"), at(last)), due(&[last], None));
        let two = due(&["2026-06-09T03:00Z", last], first);
        assert_eq!(nightly.clone().catch_up(2).due(since, now), two);
        assert_eq!(nightly.clone().catch_up(u32::MAX).due(since, now).slots.len(), 525);

        let punctual = nightly.catch_up(0);
        assert_eq!(punctual.due(since, now), due(&[], first));
        assert_eq!(punctual.due(since, at("2026-06-10T03:00:59Z")), due(&[last], first));
        let every_second = Cron::new("* * * * * *", "UTC").unwrap();
        assert_eq!(every_second.due(since, now).slots, [now]);
    }

    /// However the workers' looks fall, they find each slot once.
    #[test]
    fn looks_at_any_times_find_the_same_slots() {
        let mut random = fastrand::Rng::with_seed(15);
        for expression in ["30 2 * * *", "0,30 1-3 * * *", "*/20 * * * *", "0 */2 * * *"] {
            for start in ["2026-03-28T22:00Z", "2026-10-24T22:00Z"].map(at) {
                let cron = Cron::new(expression, "Europe/Berlin").unwrap().catch_up(100);
                let mut found = VecDeque::new();
                let mut now = start;
                while now < start + Duration::from_secs(6 * 3600) {
                    let before = now;
                    now += Duration::from_millis(random.u64(1..1_500_000));
                    found.extend(cron.due(before, now).slots);
                }
                assert_eq!(found, cron.due(start, now).slots, "{expression}");
                assert!(!found.is_empty());
            }
        }
    }
}
