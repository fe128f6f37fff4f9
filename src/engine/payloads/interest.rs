//! Drops the parts of an event that the table has no interest in, before they cost a call.

use std::rc::Rc;

use crate::engine::job::Listing;
use crate::engine::{Cause, Request, Work};
use crate::model::Skip;
use crate::model::{Note, Outcome, Place, Target};
use crate::table::{KindId, Table};

impl Request {
    /// Returns what to report if nothing is left.
    pub fn drop_irrelevant_work(&mut self, table: &Table, home: &Rc<Place>) -> Option<Outcome> {
        if let Some(foreign) = self.settle_the_place(table, home) {
            self.named.clear();
            return Some(foreign);
        }
        if !matches!(self.cause, Cause::Creation | Cause::Drift) {
            return None;
        }
        let (place, first) = self.named.first()?.clone();
        let keys = self.changed_keys.as_deref();
        self.named.retain(|(_, work)| match work {
            Work::Resource(kind, _) => table.tag_rules(*kind).is_some() && minds_any(table, *kind, keys),
            Work::Listing(kind, Listing { group: Some(_), .. }) => follows_parent(table, *kind, keys),
            _ => true,
        });
        let note = first.exemption(table, &place).unwrap_or(Note::Skipped(Skip::ChangeIsIrrelevant));
        self.named.is_empty().then(|| Outcome::noted(&place, first.subject(), note))
    }

    /// Some resources come with a region that was taken from the event's detail. A table for one place reaches those
    /// from there. One with `accounts` goes by the event's own region.
    fn settle_the_place(&mut self, table: &Table, home: &Rc<Place>) -> Option<Outcome> {
        let foreign = self.foreign.take();
        for (place, work) in &mut self.named {
            match work {
                Work::Resource(_, target) if table.accounts.is_some() => target.region = None,
                Work::Resource(_, Target { region: Some(_), .. }) if place.account_id == home.account_id => {
                    *place = home.clone();
                }
                _ => {}
            }
        }
        foreign.filter(|_| table.accounts.is_none() && self.named.iter().any(|(place, _)| place != home))
    }
}

fn minds_any(table: &Table, kind: KindId, keys: Option<&[String]>) -> bool {
    let minds = |key: &String| table.tag_rules(kind).is_some_and(|rules| rules.minds(&table.terms.owner, key));
    keys.is_none_or(|keys| keys.iter().any(minds))
}

/// A tag that a child does not read may still decide one that it does.
fn follows_parent(table: &Table, kind: KindId, keys: Option<&[String]>) -> bool {
    let Some(rules) = table.tag_rules(kind) else { return false };
    let Some(changed) = keys else { return true };
    let parent = kind.spec().parent.and_then(KindId::of_type);
    rules.reads_parent
        && (changed.iter().any(|key| rules.reads_of_parent(key))
            || parent.is_some_and(|parent| minds_any(table, parent, keys)))
}
