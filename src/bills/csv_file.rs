//! Reads a bill's CSV file line by line.

use std::io::Read;

use csv::{ByteRecord, ReaderBuilder};

use super::columns::{Cells, Column, Layout, parse_number};
use super::month::MonthReader;
use super::{DOWNLOAD_AGAIN, Sink};

struct Line<'a> {
    layout: &'a Layout,
    record: &'a ByteRecord,
}

impl Cells for Line<'_> {
    fn text(&self, column: Column) -> &str {
        let cell = self.layout.positions[column as usize].and_then(|position| self.record.get(position));
        cell.map_or("", |bytes| str::from_utf8(bytes).unwrap_or("\u{fffd}"))
    }

    fn number(&self, column: Column) -> Result<Option<f64>, String> {
        parse_number(self.text(column))
    }
}

/// Remembers the last byte that was read, which shows whether a file ends in the middle of a line.
struct LastByte<R> {
    inner: R,
    last: u8,
}

impl<R: Read> Read for LastByte<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.last = buffer[..count].last().copied().unwrap_or(self.last);
        Ok(count)
    }
}

pub fn read(input: impl Read, month: &mut MonthReader<impl Sink>) -> Result<(), String> {
    let mut reader = ReaderBuilder::new().buffer_capacity(1 << 18).from_reader(LastByte { inner: input, last: b'\n' });
    let header = reader.headers().map_err(damage)?.clone();
    if header.is_empty() {
        return Ok(());
    }
    let layout = Layout::of(&Vec::from_iter(&header))?;
    month.start_file(layout.naming);
    let mut record = ByteRecord::new();
    while reader.read_byte_record(&mut record).map_err(damage)? {
        let at_line = |why| format!("line {}: {why}", record.position().map_or(0, csv::Position::line));
        month.add(&layout, &Line { layout: &layout, record: &record }).map_err(at_line)?;
    }
    // If a file is cut in a line's last cell, that line has all its cells. Only the missing line break shows the cut.
    if !matches!(reader.get_ref().last, b'\n' | b'\r') {
        return Err(format!("its last line may be cut short; {DOWNLOAD_AGAIN}, or end it with a line break"));
    }
    Ok(())
}

fn damage(error: csv::Error) -> String {
    match error.kind() {
        csv::ErrorKind::UnequalLengths { pos, expected_len, len } => {
            let line = pos.as_ref().map_or(0, csv::Position::line);
            format!("line {line} has {len} cells, but the header has {expected_len}; {DOWNLOAD_AGAIN}")
        }
        csv::ErrorKind::Utf8 { .. } => {
            "it is not CSV in UTF-8, gzipped CSV or Parquet; use the file as AWS wrote it".into()
        }
        _ => format!("it is damaged ({error}); {DOWNLOAD_AGAIN}"),
    }
}
