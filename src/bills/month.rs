//! Picks one month's lines out of a bill's files, and checks that they make one bill.

use foldhash::HashMap;

use super::columns::{ADD_IDS, Cells, Charge, Column, Layout, Naming};
use super::{Sink, Usage, is_month};
use crate::document::quoted;

pub struct MonthReader<S> {
    sink: S,
    /// The month to report, as `2026-11`. Unless the user chose it, it moves on whenever a newer month appears.
    month: String,
    is_chosen: bool,
    found: Found,
    /// The export that is being read.
    export: String,
    naming: Option<Naming>,
    /// The account of the previous line in this file. Most lines have the same one, and need no new check.
    last_account: Option<String>,
}

/// What the month's lines have shown so far.
#[derive(Default)]
struct Found {
    currency: Option<String>,
    other: f64,
    lines: u64,
    usage_lines: u64,
    has_ids: bool,
    /// The export that each account's lines come from.
    exports: HashMap<String, (String, Option<Naming>)>,
    /// This is reported only at the end, because a newer month may still replace this one.
    mistake: Option<String>,
}

/// One month of a bill. `usage` has been given each usage line.
pub struct Month<S> {
    pub name: String,
    pub currency: String,
    /// The sum of the lines that are not usage.
    pub other: f64,
    pub usage: S,
}

impl<S: Sink> MonthReader<S> {
    /// Reads the month `chosen`. Without one, reads the newest month, which is `at_least` or later.
    pub fn new(sink: S, chosen: Option<&str>, at_least: Option<&str>) -> Self {
        Self {
            sink,
            month: chosen.or(at_least).unwrap_or_default().into(),
            is_chosen: chosen.is_some(),
            found: Found::default(),
            export: String::new(),
            naming: None,
            last_account: None,
        }
    }

    pub fn start_export(&mut self, name: &str) {
        self.export = name.into();
    }

    pub(super) fn start_file(&mut self, naming: Naming) {
        self.naming = Some(naming);
        self.last_account = None;
    }

    pub(super) fn add(&mut self, layout: &Layout, line: &impl Cells) -> Result<(), String> {
        let date = line.text(Column::Month);
        if (self.month.is_empty() || !date.starts_with(&self.month)) && !self.moves_to(date, layout)? {
            return Ok(());
        }
        let account = line.text(Column::Account);
        if self.last_account.as_deref() != Some(account) {
            self.check_account(account)?;
        }
        let charge = layout.charge(line)?;
        let found = &mut self.found;
        found.lines += 1;
        let currency = line.text(Column::Currency);
        if !currency.is_empty() && *found.currency.get_or_insert_with(|| currency.into()) != currency {
            let first = found.currency.as_deref().unwrap_or_default();
            found.mistake.get_or_insert_with(|| {
                format!("the bill has both {first} and {currency}; audit one currency's accounts at a time")
            });
        }
        match charge {
            Charge::Other(cost) => found.other += cost,
            Charge::Usage(cost) => {
                let resource = Some(line.text(Column::Resource)).filter(|id| !id.is_empty() && *id != "NULL");
                found.usage_lines += 1;
                found.has_ids |= resource.is_some();
                self.sink.add(Usage { account, service: line.text(Column::Service), resource, cost });
            }
        }
        Ok(())
    }

    /// Handles a line of another month. Returns true if that month replaces the current one.
    fn moves_to(&mut self, date: &str, layout: &Layout) -> Result<bool, String> {
        let Some(month) = date.get(..7).filter(|month| is_month(month)) else {
            let column = layout.name(Column::Month);
            return Err(format!(
                "its {column} is {}, not a date such as 2026-11-01; use the file as AWS wrote it",
                quoted(date)
            ));
        };
        if self.is_chosen || month < self.month.as_str() {
            return Ok(false);
        }
        self.month = month.into();
        self.found = Found::default();
        self.last_account = None;
        self.sink.clear();
        Ok(true)
    }

    fn check_account(&mut self, account: &str) -> Result<(), String> {
        if account.contains("E+") {
            return Err(format!(
                "a spreadsheet has turned its account id into {}; use the file as AWS wrote it",
                quoted(account)
            ));
        }
        if !self.found.exports.contains_key(account) {
            self.found.exports.insert(account.into(), (self.export.clone(), self.naming));
        }
        let (export, naming) = &self.found.exports[account];
        if (export, *naming) != (&self.export, self.naming) {
            let both = if *export == self.export {
                "files of two formats".into()
            } else {
                format!("{export} and {}", self.export)
            };
            self.found.mistake.get_or_insert_with(|| {
                format!(
                    "two exports have account {account}'s costs for {} ({both}), so they would be counted twice; give \
                     --costs one export's own folder, with its manifests",
                    self.month
                )
            });
        }
        let last = self.last_account.get_or_insert_default();
        last.clear();
        last.push_str(account);
        Ok(())
    }

    pub fn finish(self) -> Result<Month<S>, String> {
        let Found { currency, other, lines, usage_lines, has_ids, mistake, .. } = self.found;
        let name = self.month;
        match mistake {
            Some(mistake) => Err(mistake),
            None if name.is_empty() => Err("the bill has no lines; check that AWS has delivered the export".into()),
            None if lines == 0 => Err(format!("the bill has no lines for {name}; choose another month with --month")),
            None if usage_lines > 0 && !has_ids => Err(format!("no line of {name} has a resource ID; {ADD_IDS}")),
            None => Ok(Month { name, currency: currency.unwrap_or_default(), other, usage: self.sink }),
        }
    }
}
