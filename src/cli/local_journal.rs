//! The journal that the CLI keeps on this machine when there is none in AWS.
//!
//! Each command appends to a file of its own, one entry to a line, so commands that run at the same time never share
//! a file. A later line for the same entry replaces an earlier one. An entry has the same format as in DynamoDB.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use etcetera::BaseStrategy;
use serde::Deserialize;

use crate::calls::{CallError, CallResult, Deadline, Fault};
use crate::clock;
use crate::engine::Settings;
use crate::model::{JournalEntry, Place, journal_key};
use crate::reconcile::{JournalStore, Search, Topic};
use crate::table::store::pointer::sha256;

const EXTENSION: &str = "jsonl";

pub struct LocalJournal {
    pub folder: PathBuf,
    own_file: RefCell<Option<File>>,
    /// The lines read or written so far, by resource. Each resource's lines are in chronological order.
    lines: RefCell<BTreeMap<String, BTreeMap<Order, Line>>>,
    /// How many bytes of each file have been read into `lines`. This is `None` until the folder is first read.
    bytes_read: RefCell<Option<HashMap<PathBuf, u64>>>,
}

type Order = (DateTime<Utc>, String, usize);

struct Line {
    run: String,
    rules_version: Option<i64>,
    text: String,
}

/// The fields by which journal entries are indexed. Future entry formats must keep these fields.
#[derive(Deserialize)]
struct EntryKeys {
    time: DateTime<Utc>,
    serial: String,
    part: usize,
    run: String,
    rules_version: Option<i64>,
    account_id: String,
    region: String,
    #[serde(rename = "type")]
    kind: String,
    id: String,
}

impl LocalJournal {
    /// Works out the journal's folder, without creating it. Each rules table in Parameter Store gets its own folder,
    /// because entries refer to table versions by number, and two tables can both have a version 7.
    pub fn locate(place: &Place, settings: &Settings) -> Result<Self, String> {
        let folders = etcetera::choose_base_strategy().map_err(|_| "there is no home folder; set HOME")?;
        let state = folders.state_dir().unwrap_or_else(|| folders.data_dir());
        let table = &sha256(settings.rules_name().trim_start_matches('/'))[..12];
        let name = format!("{}-{}-{}-{table}", place.account_id, place.region, settings.owner);
        let folder = state.join("tagwright").join("journal-v1").join(name);
        Ok(Self { folder, own_file: RefCell::default(), lines: RefCell::default(), bytes_read: RefCell::default() })
    }

    pub fn exists(&self) -> bool {
        self.folder.is_dir()
    }

    /// Makes sure that entries can be written, and deletes the files whose entries have all expired.
    pub fn prepare(&self, days: u32) -> io::Result<()> {
        let mut folder = fs::DirBuilder::new();
        // Entries hold people's tag values, so other users of the machine must not read them.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(&self.folder)?;
        tempfile::tempfile_in(&self.folder)?;
        let kept_for = Duration::from_secs(u64::from(days.max(crate::reconcile::DEFAULT_DAYS)) * 86_400);
        for path in self.files()? {
            if path.metadata()?.modified()?.elapsed().is_ok_and(|age| age > kept_for) {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    fn files(&self) -> io::Result<Vec<PathBuf>> {
        files_in(&self.folder, EXTENSION)
    }

    fn records_folder(&self, partition: &str) -> PathBuf {
        self.folder.join(partition)
    }

    fn record_file(&self, partition: &str, state: &str) -> PathBuf {
        self.records_folder(partition).join(state).with_extension("json")
    }

    fn write_record_item(&self, partition: &str, state: &str, text: Option<&str>) -> io::Result<()> {
        let path = self.record_file(partition, state);
        let Some(text) = text else { return if path.exists() { fs::remove_file(path) } else { Ok(()) } };
        let folder = self.records_folder(partition);
        fs::create_dir_all(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_data()?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    }

    fn append(&self, entry: &JournalEntry) -> io::Result<()> {
        let text = serde_json::to_string(entry)?;
        let mut own_file = self.own_file.borrow_mut();
        let mut file = match own_file.take() {
            Some(file) => file,
            None => {
                let name = format!("{}-{:016x}.{EXTENSION}", entry.time.format("%Y%m%dT%H%M%S"), fastrand::u64(..));
                File::create_new(self.folder.join(name))?
            }
        };
        // A failed write may leave half a line, so nothing more may be appended to this file. The early return leaves
        // `own_file` as `None`, which makes the next entry open a new file.
        file.write_all(format!("{text}\n").as_bytes())?;
        // An unfinished entry records a change that tagwright is about to make in AWS. Flush it to disk first, so that
        // a crash cannot leave a change with no record.
        if entry.finished.is_none() {
            file.sync_data()?;
        }
        *own_file = Some(file);
        self.index_line(text)
    }

    fn index_line(&self, text: String) -> io::Result<()> {
        let keys: EntryKeys = serde_json::from_str(&text)?;
        let resource = journal_key(&Place::new(&keys.account_id, &keys.region), (&keys.kind, &keys.id));
        let line = Line { run: keys.run, rules_version: keys.rules_version, text };
        self.lines.borrow_mut().entry(resource).or_default().insert((keys.time, keys.serial, keys.part), line);
        Ok(())
    }

    fn read_new_lines(&self) -> io::Result<()> {
        let mut bytes_read = self.bytes_read.borrow_mut();
        let bytes_read = bytes_read.get_or_insert_default();
        for path in self.files()? {
            let done = bytes_read.entry(path.clone()).or_default();
            *done = self
                .read_file(&path, *done)
                .map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?;
        }
        Ok(())
    }

    /// Reads the complete lines from `offset` on, and returns the new offset. A last line with no newline is skipped,
    /// because it was cut short by a crash or is still being written.
    fn read_file(&self, path: &Path, mut offset: u64) -> io::Result<u64> {
        let mut reader = BufReader::new(File::open(path)?);
        reader.seek(SeekFrom::Start(offset))?;
        loop {
            let mut line = Vec::new();
            let length = reader.read_until(b'\n', &mut line)?;
            if line.pop() != Some(b'\n') {
                return Ok(offset);
            }
            self.index_line(String::from_utf8(line).map_err(io::Error::other)?)?;
            offset += length as u64;
        }
    }
}

fn files_in(folder: &Path, wanted: &str) -> io::Result<Vec<PathBuf>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == wanted));
    Ok(paths)
}

fn failure(error: io::Error) -> CallError {
    CallError::new("the local journal", Fault::Invalid, error.to_string())
}

#[async_trait(?Send)]
impl JournalStore for LocalJournal {
    fn now(&self) -> DateTime<Utc> {
        clock::now()
    }

    async fn put_entry(&self, entry: &JournalEntry) -> CallResult<()> {
        self.append(entry).map_err(failure)
    }

    async fn put_record_item(&self, partition: &str, state: &str, text: Option<&str>) -> CallResult<()> {
        self.write_record_item(partition, state, text).map_err(failure)
    }

    async fn record_items(&self, partition: &str, _: Deadline) -> CallResult<Vec<String>> {
        let files = files_in(&self.records_folder(partition), "json").map_err(failure)?;
        files.iter().map(|path| fs::read_to_string(path).map_err(failure)).collect()
    }

    async fn entries(&self, search: Search<'_>, _: Deadline) -> CallResult<Vec<String>> {
        // A run searches the journal once for each resource that it changes, and rereading the folder each time would
        // be slow. So a search for one resource uses the lines already in memory, once they have been loaded.
        if !matches!(search.topic, Topic::Resource(_)) || self.bytes_read.borrow().is_none() {
            self.read_new_lines().map_err(failure)?;
        }
        let lines = self.lines.borrow();
        let resources: Vec<_> = match search.topic {
            Topic::Resource(key) => lines.get(key).into_iter().collect(),
            _ => lines.values().collect(),
        };
        let wanted = resources.into_iter().flat_map(|lines| lines.iter().rev()).filter(|((time, ..), line)| {
            let is_on_topic = match search.topic {
                Topic::Version(version) => line.rules_version == Some(version),
                Topic::Run(run) => line.run == run,
                Topic::Resource(_) | Topic::Everything => true,
            };
            is_on_topic && search.since.is_none_or(|since| *time >= since)
        });
        Ok(wanted.take(search.newest.unwrap_or(usize::MAX)).map(|(_, line)| line.text.clone()).collect())
    }
}

/// Writes to the journal in AWS, and reads from both the AWS journal and the local journal.
pub struct BothJournals {
    pub in_aws: Rc<dyn JournalStore>,
    pub local: LocalJournal,
}

#[async_trait(?Send)]
impl JournalStore for BothJournals {
    fn now(&self) -> DateTime<Utc> {
        self.in_aws.now()
    }

    async fn put_entry(&self, entry: &JournalEntry) -> CallResult<()> {
        self.in_aws.put_entry(entry).await
    }

    /// An older copy on this machine is deleted, or it would protect the state's resources for ever.
    async fn put_record_item(&self, partition: &str, state: &str, text: Option<&str>) -> CallResult<()> {
        self.in_aws.put_record_item(partition, state, text).await?;
        self.local.put_record_item(partition, state, None).await
    }

    async fn record_items(&self, partition: &str, deadline: Deadline) -> CallResult<Vec<String>> {
        let mut items = self.in_aws.record_items(partition, deadline).await?;
        items.append(&mut self.local.record_items(partition, deadline).await?);
        Ok(items)
    }

    async fn entries(&self, search: Search<'_>, deadline: Deadline) -> CallResult<Vec<String>> {
        let mut entries = self.in_aws.entries(search, deadline).await?;
        entries.append(&mut self.local.entries(search, deadline).await?);
        Ok(entries)
    }
}
