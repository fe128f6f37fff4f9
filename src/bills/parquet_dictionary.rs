//! Reads a Parquet text column as its few distinct texts, and one index into them for each line.
//!
//! Most of a bill's text columns are stored that way. The `parquet` crate would hand out a copy of the text for every
//! line, and making and checking those copies took more than half of the time to read a bill.

use std::rc::Rc;
use std::sync::Arc;

use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::Int32Type;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::RowGroupReader;
use parquet::schema::types::{ColumnDescriptor, Type};

pub struct Dictionary {
    /// The last text is empty, and stands for null.
    pub texts: Rc<[String]>,
    pub indexes: ColumnReaderImpl<Int32Type>,
}

impl Dictionary {
    /// Returns `None` unless all of the column's values in this row group are in a dictionary.
    pub fn of(group: &dyn RowGroupReader, position: usize) -> Result<Option<Self>> {
        let chunk = group.metadata().column(position);
        if !uses_only_a_dictionary(chunk) {
            return Ok(None);
        }
        let mut pages = group.get_column_page_reader(position)?;
        let Some(Page::DictionaryPage { buf, num_values, encoding, .. }) = pages.get_next_page()? else {
            return Ok(None);
        };
        let mut texts = split_into_texts(&buf, num_values)
            .ok_or_else(|| ParquetError::EOF("a column's dictionary is cut short".into()))?;
        texts.push(String::new());

        // The crate has no call that returns the indexes. It does return them if the dictionary is 0, 1, 2 and so on.
        let buf = Vec::from_iter((0..num_values).flat_map(u32::to_le_bytes)).into();
        let numbers = Some(Page::DictionaryPage { buf, num_values, encoding, is_sorted: false });
        let column = chunk.column_descr();
        let as_numbers = Type::primitive_type_builder(column.name(), Physical::INT32).build()?;
        let descriptor = ColumnDescriptor::new(
            as_numbers.into(),
            column.max_def_level(),
            column.max_rep_level(),
            column.path().clone(),
        );
        let indexes = ColumnReaderImpl::new(Arc::new(descriptor), Box::new(Renumbered { numbers, pages }));
        Ok(Some(Self { texts: texts.into(), indexes }))
    }
}

fn uses_only_a_dictionary(chunk: &ColumnChunkMetaData) -> bool {
    // Not every writer counts its pages by encoding. The chunk's own list also has RLE, which records the nulls.
    let encodings = chunk.page_encoding_stats_mask().unwrap_or(chunk.encodings_mask());
    encodings
        .encodings()
        .all(|each| matches!(each, Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY | Encoding::RLE))
}

/// Each text in a dictionary comes after its length, which takes four bytes.
fn split_into_texts(mut bytes: &[u8], count: u32) -> Option<Vec<String>> {
    let mut texts = Vec::new();
    for _ in 0..count {
        let (length, rest) = bytes.split_first_chunk()?;
        let (text, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        texts.push(String::from_utf8_lossy(text).into());
        bytes = rest;
    }
    Some(texts)
}

/// A column's pages, with `numbers` in place of its dictionary.
struct Renumbered {
    numbers: Option<Page>,
    pages: Box<dyn PageReader>,
}

impl PageReader for Renumbered {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        if let Some(numbers) = self.numbers.take() {
            return Ok(Some(numbers));
        }
        match self.pages.get_next_page()? {
            // Plain text would be misread as indexes.
            Some(page) if !matches!(page.encoding(), Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY) => {
                Err(ParquetError::General("a column is not encoded as the file's footer says".into()))
            }
            page => Ok(page),
        }
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.pages.skip_next_page()
    }
}

impl Iterator for Renumbered {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
