//! `audit --baseline`: reads earlier audits, to show what was fixed and how coverage has moved.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use chrono::{DateTime, Utc};

use crate::audit::baseline::{Baseline, EarlierFinding};
use crate::audit::results::{Audit, Spend};
use crate::cli::terminal::{Failure, TextFile};
use crate::document::Limits;
use crate::model::Place;
use crate::table::Table;

const LIMITS: Limits = Limits { mebibytes: 1024, ..Limits::GENERATED };

/// One audit's coverage, as percentages.
pub struct Point {
    pub label: String,
    pub resources: Option<f64>,
    pub spend: Option<f64>,
}

/// The earlier audits, oldest first.
pub struct Baselines {
    points: Vec<Point>,
    last_findings: Vec<EarlierFinding>,
}

pub struct Comparison {
    /// The baselines, and then this audit.
    pub points: Vec<Point>,
    pub fixed: Vec<EarlierFinding>,
}

impl Point {
    fn new(label: String, (compliant, resources): (usize, usize), spend: Option<&Spend>) -> Self {
        Self {
            label,
            resources: (100 * compliant).checked_div(resources).map(|percent| percent as f64),
            spend: spend.filter(|spend| spend.total > 0.0).map(|spend| spend.percent(spend.compliant)),
        }
    }
}

fn day(time: DateTime<Utc>) -> String {
    time.date_naive().to_string()
}

impl Baselines {
    /// Returns `None` if there are no `paths`.
    pub fn read(paths: &[PathBuf]) -> Result<Option<Self>, Failure> {
        let mut all = Self { points: Vec::new(), last_findings: Vec::new() };
        let mut latest: Option<(DateTime<Utc>, &Path)> = None;
        for path in paths {
            let file = TextFile::read(path, LIMITS)?;
            let baseline: Baseline = serde_json::from_str(&file.text).map_err(|error| {
                let fix = "save one with `tagwright audit --json > FILE`";
                Failure::message(format!("{} is not the JSON of an audit ({error}); {fix}", file.name))
            })?;
            if let Some((time, newer)) = latest.filter(|(time, _)| baseline.time.is_some_and(|own| own < *time)) {
                return Err(Failure::message(format!(
                    "{} is older than {}, which is from {}; give the baselines oldest first",
                    file.name,
                    newer.display(),
                    day(time)
                )));
            }
            latest = baseline.time.map(|time| (time, path.as_path())).or(latest);
            let label =
                baseline.time.map_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into(), day);
            all.points.push(Point::new(label, (baseline.compliant, baseline.resources), baseline.spend.as_ref()));
            all.last_findings = baseline.findings;
        }
        Ok((!paths.is_empty()).then_some(all))
    }

    pub fn compare(mut self, audit: &mut Audit, swept: &BTreeSet<Rc<Place>>, table: &Table) -> Comparison {
        self.points.push(Point::new(
            day(audit.time),
            (audit.total.compliant, audit.total.resources),
            audit.spend.as_ref(),
        ));
        Comparison { points: self.points, fixed: audit.compare_with(self.last_findings, swept, table) }
    }
}

impl Comparison {
    /// The name of the baseline that this audit was compared with.
    pub fn since(&self) -> &str {
        &self.points[self.points.len() - 2].label
    }
}
