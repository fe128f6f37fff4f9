//! Reads every resource that a table covers, with its tags, for the commands that search or count tags.

use std::cell::RefCell;
use std::rc::Rc;

use super::session::{Session, with_progress};
use super::terminal::Failure;
use crate::calls::Deadline;
use crate::engine::{ACCOUNT, Invocation, Progress, Request, Work};
use crate::model::{Note, Place, Skip, Tags, UnavailableType, Urgency};
use crate::survey::Surveyed;
use crate::table::KindId;

#[derive(Default)]
pub struct Inventory {
    /// The resources that were read.
    pub resources: Vec<Surveyed>,
    /// The resources that tagwright skips, such as those in the table's `ignore`. Their tags are not read.
    pub skipped: Vec<Surveyed>,
    pub unread: Vec<Unread>,
    pub unavailable: Vec<UnavailableType>,
    /// True if global types, such as hosted zones, were left out because the table does not cover their region.
    pub lacks_global_types: bool,
}

/// A resource, a type's listing or a whole account that could not be read.
pub struct Unread {
    pub place: Rc<Place>,
    /// `None` for an account.
    pub kind: Option<KindId>,
    pub why: String,
}

impl Unread {
    pub fn subject(&self) -> String {
        self.kind.and_then(KindId::type_name).map_or(format!("account {}", self.place.account_id), Into::into)
    }
}

impl Session {
    /// Reads the resources of these kinds, and keeps those whose id and tags pass `is_wanted`.
    pub async fn inventory(
        &self,
        kinds: Vec<KindId>,
        is_wanted: impl Fn(&str, &Tags) -> bool,
    ) -> Result<Inventory, Failure> {
        let inventory = RefCell::new(Inventory::default());
        let watch = |progress: Progress| {
            let Progress::Reported { outcome, work, .. } = progress else { return };
            let mut inventory = inventory.borrow_mut();
            let place = outcome.place.clone();
            let kind = work.and_then(Work::kind).filter(|_| outcome.kind != ACCOUNT);
            let resource = |tags: &Tags| {
                let kind = kind.filter(|_| work.and_then(Work::target).is_some() && is_wanted(&outcome.id, tags))?;
                Some(Surveyed { place: place.clone(), kind, id: outcome.id.clone(), tags: tags.clone() })
            };
            let tags = outcome.assessment.as_ref().and_then(|assessment| assessment.tags.as_ref());
            match (tags, outcome.notes.iter().min_by_key(|note| note.urgency())) {
                (Some(tags), _) => inventory.resources.extend(resource(tags)),
                (None, Some(Note::Skipped(Skip::GlobalType))) => inventory.lacks_global_types = true,
                (None, Some(Note::Skipped(_))) => inventory.skipped.extend(resource(&Tags::new())),
                (None, Some(Note::CallFailed(error))) if error.service_is_missing => {
                    let name = kind.and_then(KindId::type_name).unwrap_or(outcome.kind).into();
                    inventory.unavailable.push(UnavailableType { name, place, reason: error.to_string() });
                }
                (None, Some(note)) if note.urgency() <= Urgency::Deferred => {
                    inventory.unread.push(Unread { place, kind, why: note.text() });
                }
                _ => {}
            }
        };
        let request = Request {
            sweep: true,
            dry_run: true,
            only: Some(kinds),
            within: self.within.clone(),
            ..Request::default()
        };
        let invocation = Invocation {
            watch: &watch,
            max_report_bytes: Some(0),
            reports_tags: true,
            ..Invocation::until(Deadline::distant())
        };
        let read = async |invocation: Invocation<'_>| self.engine.handle_request(request, &invocation).await;
        let report = with_progress("Reading tags", invocation, read).await?;
        let mut inventory = inventory.into_inner();
        inventory.unavailable.extend(report.unavailable);
        // Places and kinds are read side by side, so they finish in no fixed order.
        inventory.resources.sort_by(|one, other| one.sort_key().cmp(&other.sort_key()));
        inventory.unread.sort_by(|one, other| (one.kind, &one.place).cmp(&(other.kind, &other.place)));
        Ok(inventory)
    }
}
