//! A DLM schedule in EventBridge's cron syntax. The cron crates lack its `?`, `L`, `W` and `#`.

use std::collections::BTreeSet;

use chrono::{Datelike, NaiveDate};

/// Dates and weekdays repeat every 28 years.
pub const CYCLE_HOURS: i64 = (28 * 365 + 7) * 24;

const MONTHS: &[&str] = &["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];
const WEEKDAYS: &[&str] = &["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];

pub struct Cron {
    hours: BTreeSet<u32>,
    days: Days,
    months: BTreeSet<u32>,
}

/// Weekdays count from 1 for Sunday.
enum Days {
    Listed(BTreeSet<u32>),
    /// `L`, or `L-3`.
    BeforeLast(u32),
    /// `15W`: the working day nearest to it, within the month. `LW` is that for the last day.
    NearestWorkday(u32),
    Weekdays(BTreeSet<u32>),
    /// `MON#2`.
    NthWeekday(u32, u32),
    /// `MONL`.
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
            return Err("it passes the limit of 106 characters".into());
        }
        if Range("minute", 0, 59, &[]).values(minute)?.len() > 1 {
            return Err("it runs more than once an hour".into());
        }
        let hours = Range("hour", 0, 23, &[]).values(hour)?;
        let months = Range("month", 1, 12, MONTHS).values(month)?;
        let years = Range("year", 1970, 2199, &[]).values(year)?;
        if years.iter().zip(years.iter().skip(1)).any(|(year, next)| next - year > 1) {
            return Err("it runs less than once a year".into());
        }
        let days = Days::parse(day, weekday)?;
        let lengths = months.iter().filter_map(|month| NaiveDate::from_ymd_opt(2001, *month, 1));
        let longest = lengths.map(|first| u32::from(first.num_days_in_month())).max();
        if matches!(&days, Days::Listed(listed) if listed.first().copied() > longest) {
            return Err("its day is not in its month every year".into());
        }
        Ok(Self { hours, days, months })
    }

    /// The fewest months between runs, or none if it runs more than once a month.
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

    /// The hour of each run within one `CYCLE_HOURS`.
    pub fn runs(&self) -> Vec<i64> {
        let dates = NaiveDate::from_ymd_opt(2001, 1, 1).into_iter().flat_map(|first| first.iter_days());
        let days = (0..CYCLE_HOURS / 24).zip(dates);
        let days = days.filter(|(_, date)| self.months.contains(&date.month()) && self.days.include(*date));
        days.flat_map(|(day, _)| self.hours.iter().map(move |hour| day * 24 + i64::from(*hour))).collect()
    }
}

impl Days {
    fn parse(day: &str, weekday: &str) -> Result<Self, String> {
        let days = Range("day", 1, 31, &[]);
        let weekdays = Range("weekday", 1, 7, WEEKDAYS);
        Ok(match (day, weekday) {
            ("?", "?") => return Err("only one of day and weekday may be `?`".into()),
            ("L", "?") => Self::BeforeLast(0),
            ("LW", "?") => Self::NearestWorkday(31),
            (_, "?") => match (day.strip_suffix('W'), day.strip_prefix("L-")) {
                (Some(near), _) => Self::NearestWorkday(days.value(near)?),
                (_, Some(before)) => Self::BeforeLast(days.value(before)?),
                _ => Self::Listed(days.values(day)?),
            },
            ("?", "L") => Self::Weekdays([7].into()),
            ("?", _) => match (weekday.split_once('#'), weekday.strip_suffix('L')) {
                (Some((name, nth)), _) => Self::NthWeekday(weekdays.value(name)?, Range("week", 1, 5, &[]).value(nth)?),
                (_, Some(name)) => Self::LastWeekday(weekdays.value(name)?),
                _ => Self::Weekdays(weekdays.values(weekday)?),
            },
            _ => return Err("one of day and weekday must be `?`".into()),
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
                let workdays = (1..=last).filter(|other| (2..=6).contains(&((weekday + 34 + other - day) % 7 + 1)));
                workdays.min_by_key(|other| other.abs_diff(near)) == Some(day)
            }
            Self::Weekdays(ref weekdays) => weekdays.contains(&weekday),
            Self::NthWeekday(wanted, nth) => weekday == wanted && day.div_ceil(7) == nth,
            Self::LastWeekday(wanted) => weekday == wanted && day + 7 > last,
        }
    }
}

/// A field's name, its bounds, and the names that count up from the lower one.
struct Range(&'static str, u32, u32, &'static [&'static str]);

impl Range {
    fn value(&self, text: &str) -> Result<u32, String> {
        let Self(field, least, most, names) = *self;
        let named = names.iter().position(|name| name.eq_ignore_ascii_case(text)).map(|index| index as u32 + least);
        let value = named
            .or(text.parse().ok().filter(|_| !text.starts_with('+')))
            .filter(|value| (least..=most).contains(value));
        value.ok_or_else(|| format!("its {field} must be {least} to {most}"))
    }

    fn values(&self, field: &str) -> Result<BTreeSet<u32>, String> {
        let Self(_, least, most, _) = *self;
        let mut values = BTreeSet::new();
        for part in field.split(',') {
            let (span, step) = match part.split_once('/') {
                Some((span, step)) => (span, Some(Range("step", 1, most, &[]).value(step)?)),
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
