//! Splits the tag findings that people must fix into one worksheet for each group, such as each team.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use super::results::{Audit, Finding, Judged};
use crate::model::{Checked, Problem};
use crate::rules::accents::composed;

const LONGEST_NAME: usize = 100;

pub struct Worksheet<'a> {
    pub file_name: String,
    /// The keys that any of the sheet's resources must have.
    pub keys: BTreeSet<&'a str>,
    /// Each resource with its findings, in the order of the audit's findings.
    pub rows: Vec<(&'a Judged, Vec<&'a Finding>)>,
}

impl Audit {
    /// Splits by the last of each resource's `groups`. `fact` is that fact as the user typed it.
    pub fn worksheets(&self, fact: &str) -> Vec<Worksheet<'_>> {
        let judged: HashMap<_, _> = self.resources.iter().map(|each| (Rc::as_ptr(&each.resource), each)).collect();
        let mut groups = BTreeMap::<Option<&str>, Vec<(&Judged, Vec<&Finding>)>>::new();
        let mut positions = HashMap::new();
        let is_about_tags = |problem| matches!(problem, Problem::Missing | Problem::WrongValue | Problem::Conflict);
        for finding in
            self.findings.iter().filter(|each| is_about_tags(each.breach.problem) && !each.breach.apply_mends)
        {
            let resource = Rc::as_ptr(&finding.resource);
            let rows = groups.entry(judged[&resource].groups.last().and_then(Option::as_deref)).or_default();
            let position = *positions.entry(resource).or_insert_with(|| {
                rows.push((judged[&resource], Vec::new()));
                rows.len() - 1
            });
            rows[position].1.push(finding);
        }
        // A group whose name needs no change gets that name first.
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_key(|(group, _)| group.is_none_or(|group| safe_name(group) != group));
        let mut taken = HashSet::new();
        let sheets = groups.into_iter().map(|(group, rows)| {
            let without = || format!("no-{}", fact.rsplit('.').next().unwrap_or(fact));
            let base = safe_name(&group.map_or_else(without, String::from));
            let mut file_name = format!("{base}.csv");
            // macOS and Windows ignore case in file names.
            for number in 2.. {
                if taken.insert(file_name.to_uppercase().to_lowercase()) {
                    break;
                }
                file_name = format!("{base}-{number}.csv");
            }
            let subjects = rows.iter().flat_map(|(judged, _)| &judged.subjects);
            let keys =
                subjects.filter_map(|(subject, _)| if let Checked::Tag(key) = subject { Some(&**key) } else { None });
            let mut keys: BTreeSet<_> = keys.collect();
            // `fill` refuses a sheet that has no tag column, so a sheet of conflicts alone shows the keys in conflict.
            if keys.is_empty() {
                keys.extend(rows.iter().flat_map(|(_, findings)| findings).filter_map(|finding| finding.subject.key()));
            }
            Worksheet { file_name, keys, rows }
        });
        sheets.collect()
    }
}

/// A name that is safe on every file system, and that a shell does not take for a flag or a hidden file.
fn safe_name(group: &str) -> String {
    const WINDOWS_DEVICES: [&str; 6] = ["con", "prn", "aux", "nul", "com", "lpt"];
    let safe: String =
        composed(group).chars().map(|c| if c.is_alphanumeric() || "-_@".contains(c) { c } else { '_' }).collect();
    let safe = &safe[..safe.floor_char_boundary(LONGEST_NAME)];
    let is_a_device = WINDOWS_DEVICES.contains(&safe.to_lowercase().trim_end_matches(|c: char| c.is_ascii_digit()));
    if safe.is_empty() || safe.starts_with('-') || is_a_device { format!("_{safe}") } else { safe.into() }
}
