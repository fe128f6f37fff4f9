//! The page's long tables. Their rows are embedded as JSON, and `page.js` shows a screenful at a time.
//!
//! Most cells repeat, so each column lists its distinct texts once, and has an index into that list for each row.

use std::collections::HashMap;

use maud::{Markup, PreEscaped, html};
use serde::Serialize;

use crate::audit::results::{Audit, Audited, Finding};
use crate::cli::auditing::progress::Comparison;
use crate::cli::terminal::Failure;
use crate::document::printable;

#[derive(Serialize)]
struct Column {
    #[serde(skip)]
    title: &'static str,
    #[serde(skip)]
    has_a_filter: bool,
    /// True for a column that is shown in small print in the cell before it.
    is_a_footnote: bool,
    texts: Vec<String>,
    /// For a column that sorts by number, the number behind each of `texts`.
    numbers: Option<Vec<f64>>,
    rows: Vec<usize>,
}

impl Column {
    fn new<T>(title: &'static str, rows: &[T], cell: impl Fn(&T) -> String) -> Self {
        let mut indexes = HashMap::new();
        let mut texts = Vec::new();
        let index_of = |row| {
            *indexes.entry(cell(row)).or_insert_with_key(|text: &String| {
                texts.push(printable(text));
                texts.len() - 1
            })
        };
        let rows = rows.iter().map(index_of).collect();
        Self { title, has_a_filter: false, is_a_footnote: false, texts, numbers: None, rows }
    }

    fn with_a_filter(self) -> Self {
        Self { has_a_filter: true, ..self }
    }

    fn into_footnote(self) -> Self {
        Self { is_a_footnote: true, ..self }
    }
}

fn yes_or_no(answer: bool) -> String {
    if answer { "yes" } else { "no" }.into()
}

fn resource_columns<T>(rows: &[T], resource: impl Fn(&T) -> &Audited) -> Vec<Column> {
    vec![
        Column::new("Account", rows, |row| resource(row).account()).with_a_filter(),
        Column::new("Region", rows, |row| resource(row).place.region.clone()).into_footnote(),
        Column::new("Type", rows, |row| resource(row).kind.into()).with_a_filter(),
        Column::new("Resource", rows, |row| resource(row).name.as_ref().unwrap_or(&resource(row).id).clone()),
        Column::new("ARN", rows, |row| resource(row).arn().unwrap_or_default()).into_footnote(),
    ]
}

pub fn findings(audit: &Audit, has_baseline: bool) -> Result<Markup, Failure> {
    let rows = &audit.findings;
    if rows.is_empty() {
        return Ok(html! { h2 { "Findings" } p { "None." } });
    }
    let mut columns = Vec::new();
    if let Some(spend) = &audit.spend {
        let cost = |finding: &Finding| finding.resource.cost.get();
        let mut column = Column::new("Cost", rows, |row| cost(row).map(|cost| spend.money(cost)).unwrap_or_default());
        let mut numbers = vec![0.0; column.texts.len()];
        for (row, index) in rows.iter().zip(&column.rows) {
            numbers[*index] = (cost(row).unwrap_or_default() * 100.0).round();
        }
        column.numbers = Some(numbers);
        columns.push(column);
    }
    columns.extend(resource_columns(rows, |row| &row.resource));
    columns.extend([
        Column::new("Problem", rows, |row| row.breach.problem.word().replace('_', " ")).with_a_filter(),
        Column::new("Key", rows, |row| row.subject.key().unwrap_or_default().into()).with_a_filter(),
        Column::new("Detail", rows, |row| row.breach.detail.clone()),
        Column::new("Rule", rows, |row| row.rule.as_ref().map(|rule| format!("rule {rule}")).unwrap_or_default())
            .into_footnote(),
        Column::new("Terraform", rows, |row| row.terraform_address().unwrap_or_default().into()).into_footnote(),
        Column::new("Automatic fix", rows, |row| yes_or_no(row.breach.apply_mends)).with_a_filter(),
    ]);
    if has_baseline {
        columns.push(Column::new("New", rows, |row| yes_or_no(row.is_new == Some(true))).with_a_filter());
    }
    table("findings", "Findings", &columns)
}

pub fn evidence(audit: &Audit) -> Result<Markup, Failure> {
    let rows = &audit.evidence;
    let mut columns = resource_columns(rows, |row| &row.resource);
    columns.extend([
        Column::new("Passes", rows, |row| yes_or_no(row.ok)).with_a_filter(),
        Column::new("Source", rows, |row| row.source.map_or("none", |source| source.in_words()).into()).with_a_filter(),
        Column::new("Time", rows, |row| row.time.map(|time| time.format("%FT%TZ").to_string()).unwrap_or_default()),
    ]);
    table("evidence", "Evidence of backups", &columns)
}

pub fn fixed(comparison: &Comparison) -> Result<Markup, Failure> {
    let rows = &comparison.fixed;
    let columns = [
        Column::new("Account", rows, |row| row.account_id.clone()).with_a_filter(),
        Column::new("Region", rows, |row| row.region.clone()).into_footnote(),
        Column::new("Type", rows, |row| row.kind.clone()).with_a_filter(),
        Column::new("Resource", rows, |row| row.id.clone()),
        Column::new("Earlier problem", rows, |row| row.problem.headline(row.key.as_deref())).with_a_filter(),
    ];
    table("fixed", &format!("Fixed since {}", printable(comparison.since())), &columns)
}

fn table(id: &str, title: &str, columns: &[Column]) -> Result<Markup, Failure> {
    // Escape `<`, so that a tag value such as `</script>` cannot close the element that holds this JSON.
    let data = serde_json::to_string(columns)?.replace('<', "\\u003c");
    let numbered = || columns.iter().enumerate();
    Ok(html! {
        section.listing id=(id) {
            h2 { (title) }
            div.controls {
                label { "Search" input type="search"; }
                @for (number, column) in numbered().filter(|(_, column)| column.has_a_filter) {
                    label { (column.title) select data-column=(number) { option value="" { "all" } } }
                }
            }
            p.paging { span role="status" {} button.previous { "Previous" } button.next { "Next" } }
            div.scrolls {
                table.plain {
                    thead { tr {
                        @for (number, column) in numbered().filter(|(_, column)| !column.is_a_footnote) {
                            th.number[column.numbers.is_some()] scope="col" data-column=(number) { button { (column.title) } }
                        }
                    } }
                    tbody {}
                }
            }
            script type="application/json" { (PreEscaped(data)) }
        }
    })
}
