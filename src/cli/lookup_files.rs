//! Reads the CSV files that a table names in `lookup_files`, and shows how their rows differ between two tables.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::sheet::{Sheet, SheetError};
use crate::document::{self, Diagnostics, Limits, Node, is_invisible, quoted};
use crate::model::{Characters, DiffLine, tags};
use crate::rules::AllLookupRows;
use crate::rules::accents::composed;
use crate::rules::dictionary::{LookupFile, LookupRows};
use crate::table::store::lookup_rows;

const MAX_FILES: usize = 50;

/// Returns the table's text with the rows of its lookup files appended. A mistake in a file is reported at the table's
/// line that names the file. Mistakes in the table itself are left for the table's parser to report.
pub fn with_rows(text: &str, folder: &Path) -> Result<String, Diagnostics> {
    let root = text.contains("lookup_files").then(|| document::parse(text, Limits::TYPED, &mut Diagnostics::default()));
    let Some(section) = root.flatten().and_then(|root| root.get("lookup_files").cloned()) else {
        return Ok(text.into());
    };
    let mut all = AllLookupRows::new();
    let mut mistakes = Diagnostics::default();
    let mut bytes = 0;
    for (count, (name, entry)) in section.items().into_iter().filter_map(Node::entries).flatten().enumerate() {
        let entry = entry.items().first().copied().unwrap_or(entry);
        let field = |name| entry.get(name).filter(|node| !node.is_null())?.text().map(String::from);
        let (Some(path), Some(key)) = (field("path"), field("key")) else { continue };
        let span = entry.get("path").unwrap_or(name).span;
        if count == MAX_FILES {
            mistakes.error(span, format!("the table exceeds the limit of {MAX_FILES} lookup files"), "use fewer files");
            break;
        }
        match read(LookupFile { path: path.clone(), key, value: field("value") }, folder) {
            Ok(rows) => {
                bytes += serde_json::json!({name.key(): rows}).to_string().len();
                all.insert(name.key().into(), rows);
            }
            Err(error) => mistakes.error(span, error.in_file(&path), error.fix),
        }
        if bytes > lookup_rows::MAX_BYTES {
            let limit = lookup_rows::MAX_BYTES >> 20;
            let message = format!("with {path}, the lookup files exceed the limit of {limit} MiB of keys and values");
            mistakes.error(span, message, "remove the rows that no resource needs");
            break;
        }
    }
    if mistakes.errors_raised() > 0 { Err(mistakes) } else { Ok(lookup_rows::add(text, &all)) }
}

fn read(file: LookupFile, folder: &Path) -> Result<LookupRows, SheetError> {
    let headers = Vec::from_iter([&file.key].into_iter().chain(&file.value).map(String::as_str));
    let sheet = Sheet::read(&folder.join(&file.path), &headers)?;
    let key_column = sheet.column(&file.key)?;
    let value_column = file.value.as_ref().map(|name| sheet.column(name)).transpose()?;
    let mut found = BTreeMap::<&str, (String, usize)>::new();
    let mut first_uncommon = None;
    for row in sheet.rows.iter().filter(|row| !row.cell(key_column).is_empty()) {
        let key = row.cell(key_column);
        let value = composed(value_column.map_or("", |column| row.cell(column))).into_owned();
        // Such a key would match no tag, so `not_in` would take a person who is on the list for one who is not.
        if let Some(cell) = [key, &value].into_iter().find(|cell| cell.contains(is_invisible)) {
            let message = format!("the cell {} has a line break or an invisible character", quoted(cell));
            return Err(SheetError::at(row.line, message, "type the cell again, and check its quotation marks"));
        }
        tags::check_value(key, &value, Characters::Any)
            .map_err(|(message, fix)| SheetError::at(row.line, message, fix))?;
        if first_uncommon.is_none() && tags::check_value(key, &value, Characters::Common).is_err() {
            first_uncommon = Some((row.line, key.to_owned()));
        }
        let (earlier, earlier_line) = found.entry(key).or_insert_with(|| (value.clone(), row.line));
        if earlier.is_empty() {
            (*earlier, *earlier_line) = (value, row.line);
        } else if *earlier != value && !value.is_empty() {
            let message = format!(
                "{} has the value {} here, but {} on line {earlier_line}",
                quoted(key),
                quoted(&value),
                quoted(earlier)
            );
            return Err(SheetError::at(row.line, message, "remove one of the two rows"));
        }
    }
    if found.is_empty() {
        let message = format!("no row below the header has a {}", quoted(&file.key));
        return Err(SheetError::at(sheet.header.line, message, "add the rows, or remove the lookup from the table"));
    }
    let rows = found.into_iter().map(|(key, (value, _))| (key.to_owned(), value)).collect();
    Ok(LookupRows { file, rows, first_uncommon })
}

/// The rows that differ between two tables' texts, as a diff with a heading for each lookup.
pub fn changed_rows(before: &str, after: &str) -> Vec<DiffLine> {
    let before = lookup_rows::of(before);
    let after = lookup_rows::of(after);
    let mut lines = Vec::new();
    for (name, LookupRows { file, rows, .. }) in &after {
        let Some(old) = before.get(name) else {
            lines.push(('@', format!("lookup {name}: {}, new, with {} rows", file.path, rows.len())));
            continue;
        };
        let shown = |key: &str, value: &str| if value.is_empty() { key.to_owned() } else { format!("{key}: {value}") };
        let keys: BTreeSet<&String> = old.rows.keys().chain(rows.keys()).collect();
        let mut changes = Vec::new();
        for key in keys.into_iter().filter(|key| old.rows.get(*key) != rows.get(*key)) {
            changes.extend(old.rows.get(key).map(|value| ('-', shown(key, value))));
            changes.extend(rows.get(key).map(|value| ('+', shown(key, value))));
        }
        if !changes.is_empty() {
            lines.push((
                '@',
                format!("lookup {name}: {}, {} rows before and {} now", file.path, old.rows.len(), rows.len()),
            ));
            lines.append(&mut changes);
        }
    }
    lines
}
