//! Writes the findings as CSV, and the worksheets of `--split-by`.

use std::path::Path;

use crate::audit::results::{Audit, Finding};
use crate::audit::worksheets::Worksheet;
use crate::cli::formulas::as_text;
use crate::cli::terminal::{Failure, counted, files, say};
use crate::document::printable;

/// Scripts may rely on the order, so a new column goes last.
const COLUMNS: [&str; 12] = [
    "account_id",
    "region",
    "type",
    "id",
    "rule",
    "problem",
    "key",
    "detail",
    "apply_mends",
    "arn",
    "name",
    "account_name",
];
/// Excel reads a CSV file as UTF-8 only if it starts with this.
const BYTE_ORDER_MARK: &str = "\u{feff}";

fn to_csv(rows: impl Iterator<Item = Vec<String>>) -> Result<String, Failure> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row)?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

pub fn csv(audit: &Audit, has_baseline: bool) -> Result<String, Failure> {
    let mut header = Vec::from(COLUMNS.map(String::from));
    header.extend(audit.spend.as_ref().map(|_| "cost".into()));
    header.extend(has_baseline.then(|| "new".into()));
    let has_terraform = audit.findings.iter().any(|finding| finding.terraform_address().is_some());
    header.extend(has_terraform.then(|| "terraform_address".into()));
    let rows = audit.findings.iter().map(|finding| {
        let Finding { resource, rule, subject, breach, is_new } = finding;
        let cells = [
            resource.place.account_id.as_str(),
            &resource.place.region,
            resource.kind,
            &resource.id,
            rule.as_deref().unwrap_or_default(),
            breach.problem.word(),
            subject.key().unwrap_or_default(),
            &breach.detail,
            if breach.apply_mends { "true" } else { "false" },
            &resource.arn().unwrap_or_default(),
            resource.name.as_deref().unwrap_or_default(),
            resource.account_name.as_deref().unwrap_or_default(),
        ];
        let mut cells = Vec::from(cells.map(as_text));
        cells.extend(audit.spend.as_ref().map(|_| cost_cell(resource.cost.get())));
        cells.extend(is_new.map(|is_new| is_new.to_string()));
        cells.extend(has_terraform.then(|| as_text(finding.terraform_address().unwrap_or_default())));
        cells
    });
    to_csv([header].into_iter().chain(rows))
}

fn cost_cell(cost: Option<f64>) -> String {
    cost.map(|cost| format!("{cost:.2}")).unwrap_or_default()
}

/// Refuses a folder that has anything in it, so that nobody's answers are overwritten.
pub fn check_folder(folder: &Path) -> Result<(), Failure> {
    let is_usable = !folder.exists() || folder.read_dir().is_ok_and(|mut entries| entries.next().is_none());
    if is_usable {
        return Ok(());
    }
    Err(Failure::message(format!("{} is not an empty folder; give --out a new one", folder.display())))
}

pub fn write_worksheets(audit: &Audit, fact: &str, folder: &Path) -> Result<(), Failure> {
    check_folder(folder)?;
    std::fs::create_dir_all(folder)
        .map_err(|error| Failure::message(format!("cannot create {}: {error}", folder.display())))?;
    let sheets = audit.worksheets(fact);
    for sheet in &sheets {
        files::create(&folder.join(&sheet.file_name), &worksheet(sheet, audit.spend.is_some())?)?;
    }
    let rows = counted(sheets.iter().map(|sheet| sheet.rows.len()).sum(), "resource");
    say(&printable(&match sheets.len() {
        0 => "No worksheet was written, because no tag finding needs a person.".into(),
        count => format!(
            "Wrote {} for {rows}. Once they are filled in, run: tagwright fill {}",
            counted(count, "worksheet"),
            folder.join("*.csv").display()
        ),
    }));
    Ok(())
}

fn worksheet(sheet: &Worksheet, has_costs: bool) -> Result<String, Failure> {
    let mut header = Vec::from(["ARN", "Name", "Account", "Region", "Type"].map(String::from));
    header.extend(has_costs.then(|| "Cost".into()));
    header.push("Problems".into());
    header.extend(sheet.keys.iter().map(|key| as_text(&format!("Tag: {key}"))));
    let rows = sheet.rows.iter().map(|(judged, findings)| {
        let resource = &judged.resource;
        let arn = resource.arn().unwrap_or_default();
        let name = resource.name.as_deref().unwrap_or_default();
        let type_name = resource.taggable().map_or(resource.kind, |taggable| taggable.name);
        let mut cells = Vec::from([&arn, name, &resource.account(), &resource.place.region, type_name].map(as_text));
        cells.extend(has_costs.then(|| cost_cell(resource.cost.get())));
        let problems = findings.iter().map(|finding| match finding.breach.detail.as_str() {
            "it is absent" => finding.headline(),
            detail => format!("{} ({detail})", finding.headline()),
        });
        cells.push(as_text(&Vec::from_iter(problems).join(". ")));
        cells.extend(sheet.keys.iter().map(|key| as_text(judged.tags.get(*key).map_or("", String::as_str))));
        cells
    });
    Ok(BYTE_ORDER_MARK.to_owned() + &to_csv([header].into_iter().chain(rows))?)
}
