//! Reads the answers out of worksheets.

use std::path::Path;

use crate::cli::formulas::without_guards;
use crate::cli::sheet::{Sheet, SheetError};
use crate::cli::terminal::Failure;
use crate::document::quoted;
use crate::model::answers::Answer;
use crate::rules::accents::composed;

/// AWS's consoles write this for a missing tag.
const NOT_TAGGED: &str = "(not tagged)";

/// A row that has at least one answer.
pub struct AnsweredRow {
    pub arn: String,
    pub location: String,
    pub answers: Vec<(String, Answer)>,
}

pub fn read(path: &Path) -> Result<Vec<AnsweredRow>, Failure> {
    let name = path.display().to_string();
    rows(path, &name)
        .map_err(|error| Failure::message(format!("{}; {}. Nothing was written", error.in_file(&name), error.fix)))
}

fn rows(path: &Path, name: &str) -> Result<Vec<AnsweredRow>, SheetError> {
    let sheet = Sheet::read(path, &["ARN"])?;
    let arn_column = sheet.column("ARN")?;
    let keys = tag_columns(&sheet)?;
    let mut rows = Vec::new();
    for row in &sheet.rows {
        let location = format!("{name}:{}", row.line);
        let answered = keys.iter().filter(|(column, _)| !["", NOT_TAGGED].contains(&row.cell(*column)));
        let answers = Vec::from_iter(answered.map(|(column, key)| {
            let value = composed(without_guards(row.cell(*column)).trim()).into();
            let untrimmed = unescaped(&without_guards(row.untrimmed(*column)));
            (key.clone(), Answer { value, untrimmed, location: location.clone(), objection: None })
        }));
        if !answers.is_empty() {
            rows.push(AnsweredRow { arn: row.cell(arn_column).into(), location, answers });
        }
    }
    Ok(rows)
}

fn tag_columns(sheet: &Sheet) -> Result<Vec<(usize, String)>, SheetError> {
    let mut keys: Vec<(usize, String)> = Vec::new();
    for (column, header) in sheet.header.cells().enumerate() {
        let Some((_, key)) = header.split_once(':').filter(|(lead, _)| lead.trim().eq_ignore_ascii_case("tag")) else {
            continue;
        };
        let key = composed(&without_guards(key.trim())).into_owned();
        if keys.iter().any(|(_, other)| *other == key) {
            let message = format!("two columns are for the tag {}", quoted(&key));
            return Err(SheetError::at(sheet.header.line, message, "remove one of them"));
        }
        keys.push((column, key));
    }
    if keys.is_empty() {
        return Err(SheetError::at(
            sheet.header.line,
            "no column is for a tag",
            "name each such column as in `Tag: Owner`",
        ));
    }
    Ok(keys)
}

/// Reverses the escapes with which a worksheet shows invisible characters, such as `\u{202e}`.
fn unescaped(cell: &str) -> String {
    let mut text = String::new();
    let mut rest = cell;
    while let Some((before, after)) = rest.split_once('\\') {
        let by_number = || {
            let (digits, after) = after.strip_prefix("u{")?.split_once('}')?;
            Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, after))
        };
        let by_letter = [('n', '\n'), ('r', '\r'), ('t', '\t')]
            .into_iter()
            .find_map(|(letter, c)| Some((c, after.strip_prefix(letter)?)));
        let (c, after) = by_letter.or_else(by_number).unwrap_or(('\\', after));
        text += before;
        text.push(c);
        rest = after;
    }
    text + rest
}
