//! Formats the amounts of a bill for people.

use std::collections::BTreeMap;

use crate::audit::results::{Spend, Tally};
use crate::cli::terminal::thousands;

/// One part of the bill's total.
pub struct Part {
    pub label: &'static str,
    /// The part's class on the HTML page.
    pub class: &'static str,
    pub amount: f64,
    pub remark: String,
}

impl Spend {
    /// An amount such as `$7,913`. Small amounts keep their cents.
    pub fn money(&self, amount: f64) -> String {
        let symbol = match self.currency.as_str() {
            "USD" => "$".into(),
            "EUR" => "€".into(),
            "GBP" => "£".into(),
            code => format!("{code} "),
        };
        let size = amount.abs();
        let sign = if amount <= -0.005 { "-" } else { "" };
        let digits = if size < 99.995 && size > 0.0 { format!("{size:.2}") } else { thousands(size.round() as usize) };
        format!("{sign}{symbol}{digits}")
    }

    /// The compliant part of a group's cost, such as "$400 of $1,200".
    pub fn of_tally(&self, tally: &Tally) -> Option<String> {
        Some(format!("{} of {}", self.money(tally.compliant_spend?), self.money(tally.spend?)))
    }

    /// The month as in "November 2026".
    pub fn month_in_words(&self) -> String {
        let first_day = format!("{}-01", self.month).parse::<chrono::NaiveDate>();
        first_day.map_or(self.month.clone(), |day| day.format("%B %Y").to_string())
    }

    /// The parts that add up to the total. `Unknown` is left out if nothing is unknown.
    pub fn parts(&self) -> Vec<Part> {
        let after = self.compliant_after_apply;
        let after_apply = format!("after apply {} ({}%)", self.money(after), self.percent(after));
        let mut parts = vec![
            Part { label: "Compliant", class: "compliant", amount: self.compliant, remark: after_apply },
            Part { label: "Not compliant", class: "breaking", amount: self.noncompliant, remark: String::new() },
            Part { label: "Unknown", class: "unknown", amount: self.unknown, remark: "could not be read".into() },
            Part {
                label: "Not audited",
                class: "outside",
                amount: self.not_audited,
                remark: self.largest(&self.not_audited_by_service),
            },
            Part {
                label: "No resource ID",
                class: "no-id",
                amount: self.no_resource,
                remark: self.largest(&self.no_resource_by_service),
            },
        ];
        parts.retain(|part| part.class != "unknown" || part.amount != 0.0);
        parts
    }

    fn largest(&self, by_service: &BTreeMap<String, f64>) -> String {
        let largest = by_service.iter().max_by(|one, other| one.1.total_cmp(other.1)).filter(|(_, cost)| **cost > 0.0);
        let Some((service, cost)) = largest else { return String::new() };
        let lead = if 2.0 * cost > by_service.values().sum() { "mostly" } else { "the largest is" };
        format!("{lead} {service} ({})", self.money(*cost))
    }
}
