//! Checks a DLM schedule in EventBridge's cron syntax. The cron crates lack its `?`, `L`, `W` and `#`.

use std::collections::BTreeSet;

const MONTHS: &[&str] = &["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];
const WEEKDAYS: &[&str] = &["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];

/// Returns the fewest months between runs, or none if it runs more than once a month.
pub fn check(expression: &str) -> Result<Option<u32>, String> {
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
    let (days, weekdays) = (Range("day", 1, 31, &[]), Range("weekday", 1, 7, WEEKDAYS));
    let once_a_month = match (day, weekday) {
        ("?", "?") => return Err("only one of day and weekday may be `?`".into()),
        ("L" | "LW", "?") => true,
        (_, "?") => match day.strip_suffix('W').or(day.strip_prefix("L-")) {
            Some(single) => days.value(single).map(|_| true)?,
            None => days.values(day)?.len() == 1,
        },
        ("?", "L") => false,
        ("?", _) => match (weekday.split_once('#'), weekday.strip_suffix('L')) {
            (Some((name, nth)), _) => weekdays.value(name).and(Range("week", 1, 5, &[]).value(nth)).map(|_| true)?,
            (_, Some(name)) => weekdays.value(name).map(|_| true)?,
            _ => weekdays.values(weekday).map(|_| false)?,
        },
        _ => return Err("one of day and weekday must be `?`".into()),
    };
    let longest_month = months.iter().map(|month| match month {
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    });
    if days.values(day).is_ok_and(|listed| listed.first().copied() > longest_month.max()) {
        return Err("its day is not in its month every year".into());
    }
    let following = months.iter().copied().skip(1).chain(months.first().map(|first| first + 12));
    let apart = months.iter().zip(following).map(|(month, next)| next - month).min();
    Ok(apart.filter(|_| once_a_month && hours.len() == 1))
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
