//! Works out which files make up a bill.
//!
//! AWS rewrites the whole month each time it refreshes an export, and may keep the earlier copies. The manifest in the
//! month's folder is written last, and names the files of the current copy. Nothing here opens a file.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;

use super::is_month;

const MANIFEST: &str = "-Manifest.json";
const DATA_ENDINGS: [&str; 4] = [".csv", ".gz", ".parquet", ".zip"];

/// A file on this machine or in S3.
pub struct BillFile {
    /// The absolute path or the `s3://` URL.
    pub path: String,
    pub size: u64,
    /// Two paths that lead to one file have the same identity.
    pub identity: String,
    /// The number of parts of `path` that the user gave. The rest were found by listing.
    pub given_parts: usize,
}

/// One month of one export, or all the loose files.
pub struct Export {
    pub name: String,
    /// The folder that holds all of the export's months.
    pub root: String,
    /// `None` if only the files' own lines can tell.
    pub month: Option<String>,
    pub content: Content,
}

/// The numbers are positions in the list of files.
pub enum Content {
    Manifest(usize),
    Files(Vec<usize>),
    /// AWS has not written the month's manifest yet, so some of its files may be missing.
    Unfinished,
}

/// A path, split at the folder or folders that name a month.
struct Location<'a> {
    parts: Vec<&'a str>,
    period: Option<Period>,
}

struct Period {
    month: String,
    parts: std::ops::Range<usize>,
}

/// True if a file that was found in a folder may be part of a bill. `path` is relative to that folder.
pub fn may_belong_to_a_bill(path: &str) -> bool {
    let is_aside = |part: &str| part.starts_with('.') || part == "cost_and_usage_data_status";
    let lower = path.to_ascii_lowercase();
    (path.ends_with(MANIFEST) || DATA_ENDINGS.iter().any(|ending| lower.ends_with(ending)))
        && !path.split('/').any(is_aside)
}

fn period_at(parts: &[&str], at: usize) -> Option<Period> {
    let part = parts[at].to_ascii_lowercase();
    let starts_a_month =
        |day: &str| day.len() == 8 && day.ends_with("01") && day.bytes().all(|byte| byte.is_ascii_digit());
    let (month, length) = if let Some(month) = part.strip_prefix("billing_period=") {
        (month.to_owned(), 1)
    } else if let Some(year) = part.strip_prefix("year=") {
        (format!("{year}-{:0>2}", parts.get(at + 1)?.strip_prefix("month=")?), 2)
    } else {
        let (start, _) = part.split_once('-').filter(|(start, end)| starts_a_month(start) && starts_a_month(end))?;
        (format!("{}-{}", &start[..4], &start[4..6]), 1)
    };
    is_month(&month).then_some(Period { month, parts: at..at + length })
}

impl<'a> Location<'a> {
    fn of(path: &'a str) -> Self {
        let parts: Vec<_> = path.split('/').collect();
        let period = (0..parts.len() - 1).rev().find_map(|at| period_at(&parts, at));
        Self { parts, period }
    }

    fn name(&self) -> &'a str {
        self.parts[self.parts.len() - 1]
    }

    fn folder(&self) -> &[&'a str] {
        &self.parts[..self.parts.len() - 1]
    }

    fn month(&self) -> Option<String> {
        self.period.as_ref().map(|period| period.month.clone())
    }

    /// The export's own folder, which holds its data and its manifests.
    fn root(&self) -> &[&'a str] {
        let Some(period) = &self.period else { return self.folder() };
        match &self.parts[..period.parts.start] {
            [root @ .., "data" | "metadata"] => root,
            // The legacy report in Parquet has one more folder, named after the report.
            [root @ .., _] if period.parts.len() == 2 => root,
            root => root,
        }
    }

    /// True if this manifest says which copy of the bill is current, for the export that `file` belongs to.
    fn governs(&self, file: &Self) -> bool {
        match (&self.period, &file.period) {
            (Some(_), Some(_)) => self.root() == file.root(),
            // A folder of downloads may also hold other bills. An export's files have the same name as its manifest.
            (None, None) => {
                let export = self.name().trim_end_matches("Manifest.json");
                file.folder().starts_with(self.folder()) && file.name().starts_with(export)
            }
            _ => false,
        }
    }

    /// A name that is the same for all the parts of one refresh, for a file that has no manifest.
    fn refresh(&self) -> String {
        let folder = self.folder().join("/");
        if self.period.is_some() {
            return folder;
        }
        // AWS names the parts NAME-00001.csv.gz and so on, and keeps them in one folder.
        let numbered = self.name().rsplit_once('-').and_then(|(export, rest)| Some((export, rest.split_once('.')?)));
        match numbered {
            Some((export, (number, ending))) if number.len() == 5 && number.parse::<u32>().is_ok() => {
                let format = if ending.ends_with("parquet") { "parquet" } else { "csv" };
                format!("{folder}/{export}-*.{format}")
            }
            _ => "the files that have no manifest".into(),
        }
    }
}

pub fn exports(files: &[BillFile]) -> Result<Vec<Export>, String> {
    let locations: Vec<_> = files.iter().map(|file| Location::of(&file.path)).collect();
    let (manifests, data): (Vec<usize>, Vec<usize>) =
        (0..files.len()).partition(|at| files[*at].path.ends_with(MANIFEST));
    let mut current = Vec::new();
    for &at in &manifests {
        let own = &locations[at];
        let is_above = |other: &usize| {
            let other = &locations[*other];
            other.name() == own.name()
                && other.parts.len() < own.parts.len()
                && own.folder().starts_with(other.folder())
        };
        // Each refresh has a manifest too, one folder down. It counts only if the user asked for that very refresh.
        let is_of_a_refresh = own.period.as_ref().is_some_and(|period| own.folder().len() > period.parts.end);
        let was_asked_for = files[at].given_parts >= own.folder().len();
        if (!is_of_a_refresh || was_asked_for) && !manifests.iter().any(is_above) {
            current.push(at);
        }
    }
    let of_manifest = |at: &usize| Export {
        name: files[*at].path.clone(),
        root: locations[*at].root().join("/"),
        month: locations[*at].month(),
        content: Content::Manifest(*at),
    };
    let mut all: Vec<Export> = current.iter().map(of_manifest).collect();

    let is_governed = |at: &usize| manifests.iter().any(|manifest| locations[*manifest].governs(&locations[*at]));
    let (governed, loose): (Vec<usize>, Vec<usize>) = data.into_iter().partition(is_governed);
    let mut unfinished = BTreeMap::new();
    for own in governed.iter().map(|at| &locations[*at]) {
        if !current.iter().any(|at| locations[*at].governs(own) && locations[*at].month() == own.month()) {
            unfinished.insert((own.root().join("/"), own.month()), Content::Unfinished);
        }
    }
    all.extend(unfinished.into_iter().map(|((name, month), content)| Export {
        root: name.clone(),
        name,
        month,
        content,
    }));

    let governed: HashSet<_> = governed.iter().map(|at| &files[*at].identity).collect();
    let loose = Vec::from_iter(loose.into_iter().filter(|at| !governed.contains(&files[*at].identity)));
    check_for_unpacked_copies(loose.iter().map(|at| files[*at].path.as_str()).collect())?;
    let mut by_refresh = BTreeMap::<_, Vec<usize>>::new();
    for at in loose {
        by_refresh.entry((locations[at].refresh(), locations[at].month())).or_default().push(at);
    }
    all.extend(by_refresh.into_iter().map(|((name, month), files)| Export {
        name,
        root: locations[files[0]].root().join("/"),
        month,
        content: Content::Files(files),
    }));
    Ok(all)
}

fn check_for_unpacked_copies(paths: HashSet<&str>) -> Result<(), String> {
    match paths.iter().filter_map(|path| path.strip_suffix(".gz")).filter(|plain| paths.contains(plain)).min() {
        Some(plain) => {
            Err(format!("{plain} is there both plain and gzipped, so it would be counted twice; remove one"))
        }
        None => Ok(()),
    }
}

#[derive(Deserialize)]
struct Manifest {
    #[serde(rename = "dataFiles", alias = "reportKeys")]
    files: Vec<String>,
}

/// The positions of the files that a manifest names. It is an error if one is missing.
pub fn named_files(files: &[BillFile], manifest: usize, content: &[u8]) -> Result<Vec<usize>, String> {
    let path = &files[manifest].path;
    let named: Manifest = serde_json::from_slice(content)
        .map_err(|error| format!("{path} is not the manifest of a bill ({error}); {}", super::DOWNLOAD_AGAIN))?;
    let manifest = Location::of(path);
    let mut by_name = BTreeMap::<&str, Vec<(usize, Location)>>::new();
    for (at, file) in files.iter().enumerate() {
        let location = Location::of(&file.path);
        by_name.entry(location.name()).or_default().push((at, location));
    }
    let find = |key: &String| {
        let wanted: Vec<_> = key.split('/').collect();
        // In a downloaded copy, only the end of the path is the same. That end must reach back to the month's folder, or
        // to the folder that the file shares with the manifest. Otherwise an older copy could be taken for this file.
        let fitting_parts = |file: &Location| {
            let shared = manifest.folder().iter().zip(file.folder()).take_while(|(one, other)| one == other).count();
            let start = file.period.as_ref().map_or(shared, |period| shared.min(period.parts.start));
            wanted.ends_with(&file.parts[start..]).then_some((shared, file.parts.len()))
        };
        let namesakes = by_name.get(wanted[wanted.len() - 1]).into_iter().flatten();
        let best = namesakes.filter_map(|(at, file)| Some((fitting_parts(file)?, *at))).max();
        best.map(|(_, at)| at).ok_or_else(|| {
            format!(
                "{key} is missing, although {path} names it; give --costs the export's whole folder, with all its files"
            )
        })
    };
    named.files.iter().map(find).collect()
}
