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
    /// By resource, and then by time, serial and part.
    lines: RefCell<BTreeMap<String, BTreeMap<Order, Line>>>,
    /// How many bytes of each file are in `lines`. None until the folder has been read.
    progress: RefCell<Option<HashMap<PathBuf, u64>>>,
}

type Order = (DateTime<Utc>, String, usize);

struct Line {
    run: String,
    rules_version: Option<i64>,
    text: String,
}

/// What an entry is filed by. A later format must keep these fields.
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
    /// Each stored table has a folder of its own, since each counts its own versions. Nothing is created yet.
    pub fn locate(place: &Place, settings: &Settings) -> Result<Self, String> {
        let folders = etcetera::choose_base_strategy().map_err(|_| "there is no home folder; set HOME")?;
        let state = folders.state_dir().unwrap_or_else(|| folders.data_dir());
        let table = &sha256(settings.rules_name().trim_start_matches('/'))[..12];
        let name = format!("{}-{}-{}-{table}", place.account_id, place.region, settings.owner);
        let folder = state.join("tagwright").join("journal-v1").join(name);
        Ok(Self { folder, own_file: RefCell::default(), lines: RefCell::default(), progress: RefCell::default() })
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
        if !self.exists() {
            return Ok(Vec::new());
        }
        let mut paths = fs::read_dir(&self.folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == EXTENSION));
        Ok(paths)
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
        // After a failure the file may end in half a line, so it is not used again.
        file.write_all(format!("{text}\n").as_bytes())?;
        // The record of an intent must be on the disk before the write that it announces.
        if entry.finished.is_none() {
            file.sync_data()?;
        }
        *own_file = Some(file);
        self.remember(text)
    }

    fn remember(&self, text: String) -> io::Result<()> {
        let keys: EntryKeys = serde_json::from_str(&text)?;
        let resource = journal_key(&Place::new(&keys.account_id, &keys.region), (&keys.kind, &keys.id));
        let line = Line { run: keys.run, rules_version: keys.rules_version, text };
        self.lines.borrow_mut().entry(resource).or_default().insert((keys.time, keys.serial, keys.part), line);
        Ok(())
    }

    fn read_new_lines(&self) -> io::Result<()> {
        let mut progress = self.progress.borrow_mut();
        let progress = progress.get_or_insert_default();
        for path in self.files()? {
            let done = progress.entry(path.clone()).or_default();
            *done = self
                .read_file(&path, *done)
                .map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?;
        }
        Ok(())
    }

    /// Returns how far it got. A last line without its end was cut short by a crash, or is still being written.
    fn read_file(&self, path: &Path, mut offset: u64) -> io::Result<u64> {
        let mut reader = BufReader::new(File::open(path)?);
        reader.seek(SeekFrom::Start(offset))?;
        loop {
            let mut line = Vec::new();
            let length = reader.read_until(b'\n', &mut line)?;
            if line.pop() != Some(b'\n') {
                return Ok(offset);
            }
            self.remember(String::from_utf8(line).map_err(io::Error::other)?)?;
            offset += length as u64;
        }
    }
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

    async fn entries(&self, search: Search<'_>, _: Deadline) -> CallResult<Vec<String>> {
        // A run asks once for each resource that it changes, so those questions do not read the folder again.
        if !matches!(search.topic, Topic::Resource(_)) || self.progress.borrow().is_none() {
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

/// Writes to the journal in AWS, and reads from that one and the local one.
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

    async fn entries(&self, search: Search<'_>, deadline: Deadline) -> CallResult<Vec<String>> {
        let mut entries = self.in_aws.entries(search, deadline).await?;
        entries.append(&mut self.local.entries(search, deadline).await?);
        Ok(entries)
    }
}
