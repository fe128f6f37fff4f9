//! `audit --costs`: finds a bill's files on this machine or in S3, and reads them with a progress bar.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};

use crate::audit::results::Audit;
use crate::audit::spend::Sums;
use crate::aws::operator::objects::Object;
use crate::bills::MonthReader;
use crate::bills::exports::{self, BillFile, Content, may_belong_to_a_bill};
use crate::cli::session::Session;
use crate::cli::terminal::{Failure, progress_in_bytes, say};
use crate::document::printable;

const DEMO_BILL: &str = include_str!("../../../examples/bill.csv");
const LARGEST_MANIFEST: u64 = 32 << 20;

/// The files to read, chosen before the audit starts so that a wrong path is reported at once.
#[derive(Default)]
pub struct Bill {
    files: Vec<BillFile>,
    /// Where each of `files` is.
    origins: Vec<Origin>,
    /// The files to read, each with the name of its export.
    chosen: Vec<(String, usize)>,
    chosen_month: Option<String>,
    /// The newest month that the folders' names show.
    newest_month: Option<String>,
}

enum Origin {
    Local(PathBuf),
    S3(Object),
}

impl Bill {
    /// With no `paths`, this is the demo's bill.
    pub async fn find(session: &Session, paths: &[String], month: Option<String>) -> Result<Self, Failure> {
        let mut bill = Self { chosen_month: month, ..Self::default() };
        for path in paths {
            let before = bill.files.len();
            match path.strip_prefix("s3://") {
                Some(address) => bill.list_s3(session, address).await?,
                None => bill.list_local(Path::new(path)).map_err(|error| {
                    Failure::message(format!("cannot read the bill at {path}: {error}; check the path"))
                })?,
            }
            if bill.files.len() == before {
                return Err(Failure::message(format!("{path} has no CSV or Parquet file; check the path")));
            }
        }
        bill.choose_files(session).await?;
        Ok(bill)
    }

    async fn list_s3(&mut self, session: &Session, address: &str) -> Result<(), Failure> {
        let aws = session
            .aws
            .as_ref()
            .ok_or(Failure::Usage("an offline audit cannot read s3://; download the bill".into()))?;
        let (bucket, prefix) =
            address.trim_end_matches('/').split_once('/').unwrap_or((address.trim_end_matches('/'), ""));
        let objects = aws.objects(bucket, prefix).await;
        let objects = objects.map_err(|error| Failure::message(format!("cannot list s3://{address}: {error}")))?;
        let folder = if prefix.is_empty() { String::new() } else { format!("{prefix}/") };
        let given_parts = format!("s3://{}", address.trim_end_matches('/')).split('/').count();
        for object in objects {
            if object.key == prefix || object.key.strip_prefix(&folder).is_some_and(may_belong_to_a_bill) {
                let path = format!("s3://{bucket}/{}", object.key);
                self.files.push(BillFile { identity: path.clone(), path, size: object.size, given_parts });
                self.origins.push(Origin::S3(object));
            }
        }
        Ok(())
    }

    fn list_local(&mut self, given: &Path) -> std::io::Result<()> {
        let root = given.canonicalize()?;
        let with_slashes = |path: &Path| path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        let given_parts = with_slashes(&root).split('/').count();
        let mut waiting = vec![root.clone()];
        let mut folders_seen = HashSet::new();
        while let Some(path) = waiting.pop() {
            if path.is_dir() {
                // A symbolic link can lead back to a folder above.
                if folders_seen.insert(path.canonicalize()?) {
                    let mut inside =
                        path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
                    inside.sort_by(|one, other| other.cmp(one));
                    waiting.extend(inside);
                }
            } else if path == root || may_belong_to_a_bill(&with_slashes(path.strip_prefix(&root).unwrap_or(&path))) {
                let size = path.metadata()?.len();
                self.files.push(BillFile { path: with_slashes(&path), size, identity: identity(&path)?, given_parts });
                self.origins.push(Origin::Local(path));
            }
        }
        Ok(())
    }

    async fn choose_files(&mut self, session: &Session) -> Result<(), Failure> {
        let mut all = exports::exports(&self.files).map_err(Failure::Message)?;
        let finished = all.iter().filter(|export| !matches!(export.content, Content::Unfinished));
        self.newest_month = finished.clone().filter_map(|export| export.month.clone()).max();
        let is_all_unfinished = finished.count() == 0;
        let wanted = self.chosen_month.as_ref().or(self.newest_month.as_ref());
        for export in all.iter().filter(|export| matches!(export.content, Content::Unfinished)) {
            let month = export.month.as_deref().unwrap_or("a month");
            let text = format!("{} has no current manifest for {month}, so its files may be incomplete", export.name);
            if is_all_unfinished || export.month.as_ref() == wanted {
                return Err(Failure::message(format!("{text}; wait for AWS to finish, or download the manifest too")));
            }
            if self.chosen_month.is_none() && export.month.as_ref() > wanted {
                say(&printable(&format!("note: {text}, and that month is left out")));
            }
        }
        let roots = BTreeSet::from_iter(all.iter().map(|export| export.root.clone()));
        all.retain(|export| export.month.is_none() || export.month.as_ref() == wanted);
        if let Some(month) = wanted.filter(|_| !all.is_empty()) {
            for root in roots.iter().filter(|root| !all.iter().any(|export| export.root == **root)) {
                let note = format!("note: {root} has nothing for {month}, so its accounts are not in the total");
                say(&printable(&note));
            }
        }
        let mut seen = HashSet::new();
        for export in all {
            let files = match export.content {
                Content::Files(files) => files,
                Content::Unfinished => Vec::new(),
                Content::Manifest(manifest) => {
                    let mut content = Vec::new();
                    self.open(session, manifest, &|_| ()).await?.take(LARGEST_MANIFEST).read_to_end(&mut content)?;
                    exports::named_files(&self.files, manifest, &content).map_err(Failure::Message)?
                }
            };
            let unseen = files.into_iter().filter(|file| seen.insert(self.files[*file].identity.clone()));
            self.chosen.extend(unseen.map(|file| (export.name.clone(), file)));
        }
        Ok(())
    }

    /// An object in S3 is copied to a temporary file, because Parquet is read from its end.
    async fn open(&self, session: &Session, file: usize, advance: &dyn Fn(u64)) -> Result<File, Failure> {
        let cannot_read =
            |error: &dyn std::fmt::Display| Failure::message(format!("cannot read {}: {error}", self.files[file].path));
        match (&self.origins[file], &session.aws) {
            (Origin::Local(path), _) => File::open(path).map_err(|error| cannot_read(&error)),
            (Origin::S3(object), Some(aws)) => {
                let mut copy = tempfile::tempfile().map_err(|error| cannot_read(&error))?;
                aws.download(object, &mut copy, advance).await.map_err(|error| cannot_read(&error))?;
                copy.rewind()?;
                Ok(copy)
            }
            (Origin::S3(_), None) => Err(cannot_read(&"there is no live account")),
        }
    }

    pub async fn add_to(&self, audit: &mut Audit, session: &Session) -> Result<(), Failure> {
        let mut reader = MonthReader::new(Sums::new(audit), self.chosen_month.as_deref(), self.newest_month.as_deref());
        if self.files.is_empty() {
            reader.read_csv(DEMO_BILL.as_bytes()).map_err(Failure::Message)?;
        }
        // An object in S3 passes twice: once as it is downloaded, and once as it is read.
        let bytes_of =
            |file: usize| self.files[file].size * if matches!(self.origins[file], Origin::S3(_)) { 2 } else { 1 };
        let bar = progress_in_bytes("Reading the bill", self.chosen.iter().map(|(_, file)| bytes_of(*file)).sum());
        let advance = |bytes| bar.inc(bytes);
        for (export, file) in &self.chosen {
            let BillFile { path, size, given_parts, .. } = &self.files[*file];
            // An export may leave empty files behind. But nobody names one on purpose.
            if *size == 0 && *given_parts == path.split('/').count() && self.chosen.len() > 1 {
                return Err(Failure::message(format!("{path}: it is empty; download the file again, or leave it out")));
            }
            reader.start_export(export);
            let opened = self.open(session, *file, &advance).await?;
            reader.read_file(opened, &advance).map_err(|why| Failure::message(format!("{path}: {why}")))?;
        }
        bar.finish_and_clear();
        audit.add_costs(reader.finish().map_err(Failure::Message)?);
        Ok(())
    }
}

#[cfg(unix)]
fn identity(path: &Path) -> std::io::Result<String> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().map(|file| format!("{}:{}", file.dev(), file.ino()))
}

#[cfg(not(unix))]
fn identity(path: &Path) -> std::io::Result<String> {
    Ok(path.canonicalize()?.to_string_lossy().into())
}
