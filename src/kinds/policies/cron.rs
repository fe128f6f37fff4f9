//! Parses a DLM schedule, which uses EventBridge's cron syntax, and works out when it runs.
//!
//! The `croner` crate (5.1) is not used, because its syntax differs from AWS's. It rejects `L-3`, a bare `L` as the
//! weekday, and ranges that wrap around, such as `22-2` and `NOV-FEB`. It also treats `?` as `*`, whereas AWS requires
//! `?` in exactly one of the two day fields. Working around those differences, and checking DLM's limits, would need
//! most of this parser anyway.

use std::collections::BTreeSet;

use chrono::{Datelike, NaiveDate};

/// The hours in 28 years, after which dates fall on the same weekdays again.
pub const CYCLE_HOURS: i64 = (28 * 365 + 7) * 24;

const MONTHS: &[&str] = &["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];
const WEEKDAYS: &[&str] = &["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];

pub struct Cron {
    hours: BTreeSet<u32>,
    days: Days,
    months: BTreeSet<u32>,
}

/// The days on which a schedule runs. Weekdays are numbered as AWS does, from 1 for Sunday to 7 for Saturday.
enum Days {
    Listed(BTreeSet<u32>),
    /// `L` is the last day of the month, and `L-3` is three days before that.
    BeforeLast(u32),
    /// `15W` is the working day nearest to the 15th, within the same month. `LW` is the month's last working day.
    NearestWorkday(u32),
    Weekdays(BTreeSet<u32>),
    /// `MON#2` is the second Monday of the month.
    NthWeekday(u32, u32),
    /// `MONL` is the last Monday of the month.
    LastWeekday(u32),
}

impl Cron {
    pub fn parse(expression: &str) -> Result<Self, String> {
        let inner = expression.strip_prefix("cron(").and_then(|rest| rest.strip_suffix(')'));
        let fields: Vec<_> = inner.ok_or("it must be wrapped in `cron(…)`")?.split(' ').collect();
        let [minute, hour, day, month, weekday, year] = fields[..] else {
            return Err("it needs six fields with one space between them".into());
        };
        if expression.len() > 106 {
            return Err("it is longer than 106 characters".into());
        }
        if Field("minute", 0, 59, &[]).values(minute)?.len() > 1 {
            return Err("it runs more than once an hour".into());
        }
        let hours = Field("hour", 0, 23, &[]).values(hour)?;
        let months = Field("month", 1, 12, MONTHS).values(month)?;
        let years = Field("year", 1970, 2199, &[]).values(year)?;
        if years.iter().zip(years.iter().skip(1)).any(|(year, next)| next - year > 1) {
            return Err("it runs less than once a year".into());
        }
        let days = Days::parse(day, weekday)?;
        let lengths = months.iter().filter_map(|month| NaiveDate::from_ymd_opt(2001, *month, 1));
        let longest = lengths.map(|first| u32::from(first.num_days_in_month())).max();
        if matches!(&days, Days::Listed(listed) if listed.first().copied() > longest) {
            return Err("its day of the month does not occur in the chosen months every year".into());
        }
        Ok(Self { hours, days, months })
    }

    /// The shortest gap between two runs, in months. Returns None if the schedule runs more than once a month.
    pub fn months_apart(&self) -> Option<u32> {
        let one_day = match &self.days {
            Days::Listed(days) => days.len() == 1,
            Days::Weekdays(_) => false,
            _ => true,
        };
        let following = self.months.iter().copied().skip(1).chain(self.months.first().map(|first| first + 12));
        let apart = self.months.iter().zip(following).map(|(month, next)| next - month).min();
        apart.filter(|_| one_day && self.hours.len() == 1)
    }

    /// The time of every run in one 28-year cycle, in hours since the start of the cycle.
    pub fn runs(&self) -> Vec<i64> {
        let dates = NaiveDate::from_ymd_opt(2001, 1, 1).into_iter().flat_map(|first| first.iter_days());
        let days = (0..CYCLE_HOURS / 24).zip(dates);
        let days = days.filter(|(_, date)| self.months.contains(&date.month()) && self.days.include(*date));
        days.flat_map(|(day, _)| self.hours.iter().map(move |hour| day * 24 + i64::from(*hour))).collect()
    }
}

impl Days {
    fn parse(day: &str, weekday: &str) -> Result<Self, String> {
        let days = Field("day", 1, 31, &[]);
        let weekdays = Field("weekday", 1, 7, WEEKDAYS);
        Ok(match (day, weekday) {
            ("?", "?") => return Err("its day and weekday fields cannot both be `?`".into()),
            ("L", "?") => Self::BeforeLast(0),
            ("LW", "?") => Self::NearestWorkday(31),
            (_, "?") => match (day.strip_suffix('W'), day.strip_prefix("L-")) {
                (Some(near), _) => Self::NearestWorkday(days.value(near)?),
                (_, Some(before)) => Self::BeforeLast(days.value(before)?),
                _ => Self::Listed(days.values(day)?),
            },
            ("?", "L") => Self::Weekdays([7].into()),
            ("?", _) => match (weekday.split_once('#'), weekday.strip_suffix('L')) {
                (Some((name, nth)), _) => Self::NthWeekday(weekdays.value(name)?, Field("week", 1, 5, &[]).value(nth)?),
                (_, Some(name)) => Self::LastWeekday(weekdays.value(name)?),
                _ => Self::Weekdays(weekdays.values(weekday)?),
            },
            _ => return Err("either its day field or its weekday field must be `?`".into()),
        })
    }

    fn include(&self, date: NaiveDate) -> bool {
        let day = date.day();
        let weekday = date.weekday().number_from_sunday();
        let last = date.num_days_in_month().into();
        match *self {
            Self::Listed(ref days) => days.contains(&day),
            Self::BeforeLast(before) => day + before == last,
            Self::NearestWorkday(near) => {
                // List the working days of this month, which are Monday (2) to Friday (6). Each day's weekday is
                // calculated from its distance to `date`.
                let workdays = (1..=last).filter(|other| (2..=6).contains(&((weekday + 34 + other - day) % 7 + 1)));
                workdays.min_by_key(|other| other.abs_diff(near)) == Some(day)
            }
            Self::Weekdays(ref weekdays) => weekdays.contains(&weekday),
            Self::NthWeekday(wanted, nth) => weekday == wanted && day.div_ceil(7) == nth,
            Self::LastWeekday(wanted) => weekday == wanted && day + 7 > last,
        }
    }
}

/// One field of a cron expression: its name in error messages, its lowest and highest numbers, and the words that may
/// replace those numbers. In `Field("month", 1, 12, MONTHS)`, `JAN` means 1.
struct Field(&'static str, u32, u32, &'static [&'static str]);

impl Field {
    fn value(&self, text: &str) -> Result<u32, String> {
        let Self(label, least, most, names) = *self;
        let named = names.iter().position(|name| name.eq_ignore_ascii_case(text)).map(|index| index as u32 + least);
        let value = named
            .or(text.parse().ok().filter(|_| !text.starts_with('+')))
            .filter(|value| (least..=most).contains(value));
        value.ok_or_else(|| format!("its {label} must be {least} to {most}"))
    }

    fn values(&self, text: &str) -> Result<BTreeSet<u32>, String> {
        let Self(_, least, most, _) = *self;
        let mut values = BTreeSet::new();
        for part in text.split(',') {
            let (span, step) = match part.split_once('/') {
                Some((span, step)) => (span, Some(Field("step", 1, most, &[]).value(step)?)),
                None => (part, None),
            };
            let (from, to) = match span.split_once('-') {
                _ if span == "*" => (least, most),
                Some((from, to)) => (self.value(from)?, self.value(to)?),
                None => (self.value(span)?, if step.is_some() { most } else { self.value(span)? }),
            };
            let run: Vec<_> =
                if from <= to { (from..=to).collect() } else { (from..=most).chain(least..=to).collect() };
            values.extend(run.into_iter().step_by(step.unwrap_or(1) as usize));
        }
        Ok(values)
    }
}
