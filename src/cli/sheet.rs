//! Reads CSV files as spreadsheets save them: with commas, semicolons or tabs, blank rows, and a title above the header.

use std::path::Path;

use crate::document::{self, Limits};

const LIMITS: Limits = Limits { mebibytes: 32, ..Limits::TYPED };
const DELIMITERS: [u8; 3] = *b",;\t";
/// How many rows, not counting blank ones, may come before the header.
const MAX_TITLE_ROWS: usize = 20;
/// A last line that is added to every file. If it does not come back as a row of its own, a quotation mark was left
/// open, and the `csv` crate has silently read the rest of the file as one cell.
const END: &str = "\u{0}";

pub struct Sheet {
    pub header: Row,
    /// The rows below the header. Blank rows are left out.
    pub rows: Vec<Row>,
}

pub struct Row {
    /// The line of the file on which the row starts, from 1.
    pub line: usize,
    cells: Vec<String>,
}

pub struct SheetError {
    pub line: Option<usize>,
    pub message: String,
    pub fix: String,
}

impl SheetError {
    pub fn at(line: usize, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { line: Some(line), message: message.into(), fix: fix.into() }
    }

    /// The message, after the file's name and the line.
    pub fn in_file(&self, name: &str) -> String {
        match self.line {
            Some(line) => format!("{name}:{line}: {}", self.message),
            None => format!("{name}: {}", self.message),
        }
    }
}

impl Row {
    /// A cell's text, trimmed. Some programs leave out the empty cells at the end of a row.
    pub fn cell(&self, column: usize) -> &str {
        self.untrimmed(column).trim()
    }

    pub fn untrimmed(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(|cell| cell.trim())
    }

    fn columns_named(&self, name: &str) -> impl Iterator<Item = usize> {
        let fold = |text: &str| crate::model::tags::folded(&crate::rules::accents::composed(text.trim()));
        let wanted = fold(name);
        (0..self.cells.len()).filter(move |column| fold(&self.cells[*column]) == wanted)
    }
}

impl Sheet {
    /// Reads a file. The header is the first row that has all of `columns`, in any case.
    pub fn read(path: &Path, columns: &[&str]) -> Result<Self, SheetError> {
        let bytes = document::read_bytes(path, LIMITS).map_err(|error| SheetError {
            line: None,
            message: format!("the file cannot be read ({error})"),
            fix: "check the path".into(),
        })?;
        let text = document::decode(bytes, LIMITS)
            .map_err(|mistake| SheetError::at(mistake.span.line as usize, mistake.message, mistake.fix))?;
        Self::parse(&format!("{text}\n{END}"), columns)
    }

    /// The position of the column with this header.
    pub fn column(&self, name: &str) -> Result<usize, SheetError> {
        match Vec::from_iter(self.header.columns_named(name))[..] {
            [column] => Ok(column),
            _ => Err(SheetError::at(
                self.header.line,
                format!("the header must have exactly one column named {}", document::quoted(name)),
                "rename or remove the other columns of that name",
            )),
        }
    }

    fn parse(text: &str, columns: &[&str]) -> Result<Self, SheetError> {
        let is_header = |row: &Row| columns.iter().all(|name| row.columns_named(name).next().is_some());
        let mut readings = Vec::new();
        for delimiter in DELIMITERS {
            let header = rows(text, delimiter).take(MAX_TITLE_ROWS + 1).find(is_header);
            readings.extend(header.map(|header| (delimiter, header)));
        }
        let widest = readings.iter().map(|(_, header)| header.cells.len()).max();
        readings.retain(|(_, header)| Some(header.cells.len()) == widest);
        // A header of one column does not show the delimiter, so the rows must be right with every delimiter.
        let sheets = readings.into_iter().map(|(delimiter, header)| Self::below(header, text, delimiter));
        let sheet =
            sheets.collect::<Result<Vec<_>, _>>()?.into_iter().next().ok_or_else(|| no_header(text, columns))?;
        let positions = |row: &Row| Vec::from_iter(columns.iter().map(|name| row.columns_named(name).next()));
        let is_another_header = |row: &&Row| is_header(row) && positions(row) != positions(&sheet.header);
        if let Some(row) = sheet.rows.iter().take(MAX_TITLE_ROWS).find(is_another_header) {
            let message = format!("this row and line {} both look like the header", sheet.header.line);
            return Err(SheetError::at(row.line, message, "remove the rows above the real header"));
        }
        Ok(sheet)
    }

    fn below(header: Row, text: &str, delimiter: u8) -> Result<Self, SheetError> {
        let mut rows: Vec<Row> = rows(text, delimiter).filter(|row| row.line > header.line).collect();
        let last = rows.pop();
        if last.as_ref().is_none_or(|last| last.cells != [END]) {
            let line = last.map_or(header.line, |last| last.line);
            return Err(SheetError::at(line, "a quotation mark in this row is never closed", "close it, or remove it"));
        }
        let is_too_long = |row: &&Row| row.cells().skip(header.cells.len()).any(|cell| !cell.is_empty());
        if let Some(row) = rows.iter().find(is_too_long) {
            let fix = format!("put quotation marks round a cell that contains {:?}", char::from(delimiter));
            return Err(SheetError::at(row.line, "this row has more cells than the header", fix));
        }
        Ok(Self { header, rows })
    }
}

fn no_header(text: &str, columns: &[&str]) -> SheetError {
    let wanted = Vec::from_iter(columns.iter().map(|name| document::quoted(name))).join(" and ");
    let fix = format!("add a header row with {wanted}, above the other rows");
    let first_rows = DELIMITERS.into_iter().flat_map(|delimiter| rows(text, delimiter).take(2));
    match first_rows.filter(|row| row.cells != [END]).min_by_key(|row| std::cmp::Reverse(row.cells.len())) {
        Some(row) => SheetError::at(row.line, format!("no header row has {wanted}"), fix),
        None => SheetError::at(1, "the file is empty", fix),
    }
}

/// The rows that are not blank.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Row> {
    let bytes = text.as_bytes();
    let reader = csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(bytes);
    let mut line = 1;
    let mut counted_to = 0;
    // Reading cannot fail, because the text is in memory and rows may have any length.
    let all = reader.into_records().flatten().map(move |record| {
        // The crate's own line numbers miss lines that end in a lone CR, and point before any skipped blank lines.
        let mut start = record.position().map_or(counted_to, |position| position.byte() as usize);
        start += bytes[start..].iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
        let ends_a_line = |at: &usize| bytes[*at] == b'\n' || bytes[*at] == b'\r' && bytes.get(at + 1) != Some(&b'\n');
        line += (counted_to..start).filter(ends_a_line).count();
        counted_to = start;
        Row { line, cells: record.iter().map(without_late_quotes).collect() }
    });
    all.filter(|row| row.cells().any(|cell| !cell.is_empty()))
}

/// People who type a file put a space after the comma, as in `Kim, "kim@example.org"`. The `csv` crate then takes the
/// quotation marks as part of the text.
fn without_late_quotes(cell: &str) -> String {
    let inner = cell.strip_prefix(' ').and_then(|rest| rest.trim().strip_prefix('"')?.strip_suffix('"'));
    inner.map_or_else(|| cell.into(), |inner| inner.replace("\"\"", "\""))
}
