//! Reads AWS's billing exports: the legacy Cost and Usage Report, CUR 2.0 and FOCUS, as CSV, gzipped CSV or Parquet.
//!
//! A bill can be larger than memory, so each line is handed to a `Sink` and then dropped. Any sign that a bill is
//! damaged or partial is an error, because a total that is too small looks just like a right one.

mod columns;
mod csv_file;
pub mod exports;
mod month;
mod parquet_dictionary;
mod parquet_file;

use std::fs::File;
use std::io::{BufReader, Read, Seek};

use flate2::bufread::MultiGzDecoder;
pub use month::{Month, MonthReader};

const DOWNLOAD_AGAIN: &str = "download the file again";

/// One usage line, with its amortized cost.
#[derive(Clone, Copy)]
pub struct Usage<'a> {
    pub account: &'a str,
    /// The product's code, such as `AmazonS3`, or else its name.
    pub service: &'a str,
    pub resource: Option<&'a str>,
    pub cost: f64,
}

pub trait Sink {
    fn add(&mut self, usage: Usage);
    /// Forgets the lines so far, because a newer month has appeared.
    fn clear(&mut self);
}

/// True for a month written as `2026-11`.
pub fn is_month(text: &str) -> bool {
    text.len() == 7 && format!("{text}-01").parse::<chrono::NaiveDate>().is_ok()
}

/// Reports how many bytes have been read, for a progress bar.
struct Counted<'a>(File, &'a dyn Fn(u64));

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(buffer).inspect(|count| self.1(*count as u64))
    }
}

impl<S: Sink> MonthReader<S> {
    /// Reads one file, in whichever format its first bytes show. `advance` is told of each part that has been read.
    pub fn read_file(&mut self, mut file: File, advance: &dyn Fn(u64)) -> Result<(), String> {
        let unreadable =
            |error: std::io::Error| format!("it cannot be read ({error}); check that it is a regular file");
        let mut start = Vec::new();
        (&file).take(4).read_to_end(&mut start).and_then(|_| file.rewind()).map_err(unreadable)?;
        let size = file.metadata().map_err(unreadable)?.len();
        match &start[..] {
            b"PAR1" => parquet_file::read(file, self, |share| advance((share * size as f64) as u64)),
            [0x1f, 0x8b, ..] => {
                csv_file::read(MultiGzDecoder::new(BufReader::with_capacity(1 << 18, Counted(file, advance))), self)
            }
            b"PK\x03\x04" => Err("it is a ZIP file; unzip it and name the CSV file, or set the report to GZIP".into()),
            _ => self.read_csv(Counted(file, advance)),
        }
    }

    pub fn read_csv(&mut self, input: impl Read) -> Result<(), String> {
        csv_file::read(input, self)
    }
}
