//! Drops an event's work if no rule in the table is affected by the event, so that no AWS calls are spent on it.

use std::rc::Rc;

use crate::engine::job::Listing;
use crate::engine::{Cause, Request, Work};
use crate::model::Skip;
use crate::model::{Note, Outcome, Place, Target};
use crate::table::{KindId, Table};

impl Request {
    /// Removes the work that the table does not need. If that leaves no work, returns the "skipped" outcome to report.
    pub fn drop_irrelevant_work(&mut self, table: &Table, home: &Rc<Place>) -> Option<Outcome> {
        if let Some(foreign) = self.resolve_places(table, home) {
            self.named.clear();
            return Some(foreign);
        }
        if !matches!(self.cause, Cause::Creation | Cause::Drift) {
            return None;
        }
        let (place, first) = self.named.first()?.clone();
        let keys = self.changed_keys.as_deref();
        self.named.retain(|(_, work)| match work {
            Work::Resource(kind, _) => table.tag_rules(*kind).is_some() && any_key_matters(table, *kind, keys),
            Work::Listing(kind, Listing { group: Some(_), .. }) => follows_parent(table, *kind, keys),
            _ => true,
        });
        let note = first.exemption(table, &place).unwrap_or(Note::Skipped(Skip::ChangeIsIrrelevant));
        self.named.is_empty().then(|| Outcome::noted(&place, first.subject(), note))
    }

    /// Decides in which region each named resource is handled. Returns a "skipped" outcome if the event's account or
    /// region is out of reach. Without an `accounts` section, only the stack's own place is in reach.
    ///
    /// An event about a bucket can name two regions: the event's top-level region, and the bucket's region in `detail`.
    /// `Target::region` holds the second.
    /// - With an `accounts` section, `Target::region` is cleared, and the top-level region is used.
    /// - Without one, `Target::region` is kept. A bucket in the stack's account is handled from the stack's region.
    fn resolve_places(&mut self, table: &Table, home: &Rc<Place>) -> Option<Outcome> {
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

/// True if a change to any of these tag keys can affect the plan for this kind. Also true if `keys` is `None`, which
/// means that the event does not say which keys changed.
fn any_key_matters(table: &Table, kind: KindId, keys: Option<&[String]>) -> bool {
    let matters = |key: &String| table.tag_rules(kind).is_some_and(|rules| rules.minds(&table.terms.owner, key));
    keys.is_none_or(|keys| keys.iter().any(matters))
}

/// True if a change to these tag keys on a parent, such as an instance, can affect its children of this kind, such as
/// volumes. The effect may be indirect: a change to the instance's `Team` can make a rule set the instance's
/// `CostCenter`, which the volumes then copy.
fn follows_parent(table: &Table, kind: KindId, keys: Option<&[String]>) -> bool {
    let Some(rules) = table.tag_rules(kind) else { return false };
    let Some(changed) = keys else { return true };
    let parent = kind.parent(table.terms.edition);
    rules.reads_parent
        && (changed.iter().any(|key| rules.reads_of_parent(key))
            || parent.is_some_and(|parent| any_key_matters(table, parent, keys)))
}
