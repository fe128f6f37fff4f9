//! Reads a bill's Parquet file in batches of lines. Only the columns that tagwright uses are unpacked.

use std::fs::File;
use std::rc::Rc;

use chrono::DateTime;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, RowGroupReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;

use super::columns::{Cells, Column, Layout, parse_number};
use super::month::MonthReader;
use super::parquet_dictionary::Dictionary;
use super::{DOWNLOAD_AGAIN, Sink};

const BATCH: usize = 4096;

/// One column's values for a batch of lines. Null text is empty.
enum Values {
    Absent,
    Texts(Vec<ByteArray>),
    Numbers(Vec<Option<f64>>),
    /// Each line has an index into the texts. They are a column's dictionary, or were made from numbers.
    Indexed(Rc<[String]>, Vec<usize>),
}

enum Reader {
    Dictionary(Dictionary),
    Plain(ColumnReader),
}

impl Reader {
    fn of(group: &dyn RowGroupReader, position: usize) -> Result<Self, ParquetError> {
        let descriptor = group.metadata().column(position).column_descr();
        let is_text =
            descriptor.physical_type() == Type::BYTE_ARRAY && descriptor.converted_type() != ConvertedType::DECIMAL;
        if is_text && let Some(dictionary) = Dictionary::of(group, position)? {
            return Ok(Self::Dictionary(dictionary));
        }
        group.get_column_reader(position).map(Self::Plain)
    }
}

struct Line<'a> {
    batch: &'a [Values; Column::COUNT],
    index: usize,
}

impl Cells for Line<'_> {
    #[inline(always)]
    fn text(&self, column: Column) -> &str {
        match &self.batch[column as usize] {
            Values::Texts(texts) => str::from_utf8(texts[self.index].data()).unwrap_or("\u{fffd}"),
            Values::Indexed(texts, indexes) => &texts[indexes[self.index]],
            Values::Absent | Values::Numbers(_) => "",
        }
    }

    fn number(&self, column: Column) -> Result<Option<f64>, String> {
        match &self.batch[column as usize] {
            Values::Numbers(numbers) => Ok(numbers[self.index]),
            _ => parse_number(self.text(column)),
        }
    }
}

/// Calls `advance` with the share of the file that each batch makes up.
pub fn read(file: File, month: &mut MonthReader<impl Sink>, advance: impl Fn(f64)) -> Result<(), String> {
    let reader = SerializedFileReader::new(file).map_err(damage)?;
    let metadata = reader.metadata().file_metadata();
    let schema = metadata.schema_descr();
    // A nested column, such as the map of tags, has a path of several parts. tagwright uses none of those.
    let names = schema.columns().iter().map(|column| if let [name] = column.path().parts() { name } else { "" });
    let layout = Layout::of(&Vec::from_iter(names))?;
    month.start_file(layout.naming);
    let mut lines_read = 0;
    for group in 0..reader.num_row_groups() {
        let group = reader.get_row_group(group).map_err(damage)?;
        let mut readers = Vec::new();
        for (column, position) in layout.present() {
            readers.push((column, schema.column(position), Reader::of(&*group, position).map_err(damage)?));
        }
        let mut left = usize::try_from(group.metadata().num_rows()).unwrap_or_default();
        let mut batch = [const { Values::Absent }; Column::COUNT];
        while left > 0 {
            let count = left.min(BATCH);
            for (column, descriptor, reader) in &mut readers {
                batch[*column as usize] = values(*column, descriptor, reader, count).map_err(damage)?;
            }
            for index in 0..count {
                let at_line = |why| format!("row {}: {why}", lines_read + index + 1);
                month.add(&layout, &Line { batch: &batch, index }).map_err(at_line)?;
            }
            left -= count;
            lines_read += count;
            advance(count as f64 / metadata.num_rows() as f64);
        }
    }
    if i64::try_from(lines_read) != Ok(metadata.num_rows()) {
        return Err(format!("it has {lines_read} of its {} rows; {DOWNLOAD_AGAIN}", metadata.num_rows()));
    }
    Ok(())
}

fn damage(error: ParquetError) -> String {
    if error.to_string().contains("Disabled feature") {
        return "its compression is not supported; write it with Snappy, as AWS does, or with gzip".into();
    }
    format!("it is damaged ({error}); {DOWNLOAD_AGAIN}")
}

fn values(
    column: Column,
    descriptor: &ColumnDescriptor,
    reader: &mut Reader,
    count: usize,
) -> Result<Values, ParquetError> {
    let reader = match reader {
        Reader::Dictionary(Dictionary { texts, indexes }) => {
            let indexes = each_line(indexes, count, texts.len() - 1, |index| index as usize)?;
            return Ok(Values::Indexed(texts.clone(), indexes));
        }
        Reader::Plain(reader) => reader,
    };
    let is_decimal = descriptor.converted_type() == ConvertedType::DECIMAL;
    let scale = if is_decimal { 10f64.powi(descriptor.type_scale()) } else { 1.0 };
    // A decimal in bytes is a big-endian integer in two's complement.
    let from_bytes = |bytes: &[u8]| {
        let sign = if bytes.first().is_some_and(|first| *first >= 0x80) { -1 } else { 0 };
        Some(bytes.iter().fold(sign, |number: i128, byte| number << 8 | i128::from(*byte)) as f64 / scale)
    };
    let whole_numbers = match reader {
        ColumnReader::ByteArrayColumnReader(reader) if !is_decimal => {
            return each_line(reader, count, ByteArray::from(""), |text| text).map(Values::Texts);
        }
        ColumnReader::ByteArrayColumnReader(reader) => {
            return each_line(reader, count, None, |bytes| from_bytes(bytes.data())).map(Values::Numbers);
        }
        ColumnReader::FixedLenByteArrayColumnReader(reader) if is_decimal => {
            return each_line(reader, count, None, |bytes| from_bytes(bytes.data())).map(Values::Numbers);
        }
        ColumnReader::DoubleColumnReader(reader) => return each_line(reader, count, None, Some).map(Values::Numbers),
        ColumnReader::FloatColumnReader(reader) => {
            return each_line(reader, count, None, |number| Some(number.into())).map(Values::Numbers);
        }
        ColumnReader::Int32ColumnReader(reader) => each_line(reader, count, None, |number| Some(number.into()))?,
        ColumnReader::Int64ColumnReader(reader) => each_line(reader, count, None, Some)?,
        ColumnReader::Int96ColumnReader(reader) => each_line(reader, count, None, |time| Some(time.to_millis()))?,
        _ => return Err(ParquetError::General(format!("the column {} has an unexpected type", descriptor.name()))),
    };
    Ok(match column {
        _ if column.is_a_cost() => {
            Values::Numbers(whole_numbers.into_iter().map(|number| Some(number? as f64 / scale)).collect())
        }
        Column::Month => as_texts(&whole_numbers, |time| month_of(time, descriptor)),
        _ => as_texts(&whole_numbers, |number| number.to_string()),
    })
}

/// Reads one value for each of `count` lines. Parquet stores no value for a null, so `null` is put in its place.
fn each_line<T: DataType, V: Clone>(
    reader: &mut ColumnReaderImpl<T>,
    count: usize,
    null: V,
    convert: impl Fn(T::T) -> V,
) -> Result<Vec<V>, ParquetError> {
    let mut levels = Vec::with_capacity(count);
    let mut values = Vec::with_capacity(count);
    let (lines, ..) = reader.read_records(count, Some(&mut levels), None, &mut values)?;
    if lines != count {
        return Err(ParquetError::EOF("a column has too few values".into()));
    }
    let mut values = values.into_iter().map(convert);
    if values.len() == count {
        return Ok(values.collect());
    }
    Ok(levels
        .iter()
        .map(|level| if *level > 0 { values.next() } else { None }.unwrap_or_else(|| null.clone()))
        .collect())
}

/// Converts each number to text. A run of equal numbers is converted once.
fn as_texts(numbers: &[Option<i64>], convert: impl Fn(i64) -> String) -> Values {
    let mut texts = Vec::new();
    let mut indexes = Vec::with_capacity(numbers.len());
    for run in numbers.chunk_by(|one, next| one == next) {
        indexes.extend(std::iter::repeat_n(texts.len(), run.len()));
        texts.push(run[0].map(&convert).unwrap_or_default());
    }
    Values::Indexed(texts.into(), indexes)
}

fn month_of(time: i64, descriptor: &ColumnDescriptor) -> String {
    let unit =
        if let Some(LogicalType::Timestamp(stamp)) = descriptor.logical_type_ref() { Some(&stamp.unit) } else { None };
    let time = match (unit, descriptor.converted_type()) {
        (Some(TimeUnit::NANOS), _) => Some(DateTime::from_timestamp_nanos(time)),
        (Some(TimeUnit::MICROS), _) | (_, ConvertedType::TIMESTAMP_MICROS) => DateTime::from_timestamp_micros(time),
        (_, ConvertedType::DATE) => DateTime::from_timestamp(time.saturating_mul(86_400), 0),
        _ => DateTime::from_timestamp_millis(time),
    };
    time.map(|time| time.format("%Y-%m").to_string()).unwrap_or_default()
}
