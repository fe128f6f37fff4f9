//! Lets users give an account by its name in `--in`, and adds accounts' names to reports.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::time::Duration;

use super::session::Session;
use super::terminal::Failure;
use super::within_flag::WithinFlag;
use crate::calls::{CallResult, Deadline};
use crate::document::{quoted, suggestion};
use crate::model::tags::same_letters;
use crate::model::{Place, Profile, ProfileParts, Report, Within, is_region};

/// Names are only a convenience in a report, so a command does not wait long for them.
const PATIENCE: Duration = Duration::from_secs(20);

impl Session {
    /// The name of each account in the organization, by id. The first result is cached, even if it is a failure.
    pub async fn account_names(&self) -> &CallResult<BTreeMap<String, String>> {
        let read = async || {
            let reader = self.engine.account_reader(ProfileParts::default(), Deadline::after(PATIENCE));
            let members = reader.deadline.all_pages(|cursor| reader.members(cursor)).await?;
            Ok(members.into_iter().map(|member| (member.id, member.name)).collect())
        };
        self.account_names.get_or_init(read).await
    }

    /// Turns the `--in` flags into account ids, and drops the redundant ones.
    pub(super) async fn resolve_within(&self, flags: &[WithinFlag]) -> Result<Vec<Within>, Failure> {
        let mut all = Vec::new();
        for flag in flags {
            all.push(match flag {
                WithinFlag::Id(within) => within.clone(),
                WithinFlag::Name { name, region } => {
                    Within { account_id: Some(self.account_named(name).await?), region: region.clone() }
                }
            });
        }
        // A flag for a whole account makes a flag for one of its regions redundant. Comparing neighbours is enough,
        // because a whole account sorts just before its regions.
        all.sort();
        all.dedup_by(|next, kept| next == kept || (next.account_id == kept.account_id && kept.region.is_none()));
        Ok(all)
    }

    async fn account_named(&self, name: &str) -> Result<String, Failure> {
        let refuse = |cause: String| Failure::message(format!("--in {}: {cause}", quoted(name)));
        let names = self.account_names().await.as_ref().map_err(|error| {
            refuse(format!("the organization's accounts cannot be listed ({error}); give the account's id instead"))
        })?;
        let fitting: Vec<_> = names.iter().filter(|(_, other)| same_letters(other, name)).collect();
        match fitting[..] {
            [(id, _)] => Ok(id.clone()),
            [] => Err(refuse(match suggestion(name, names.values().map(String::as_str)) {
                Some(near) => format!("no account has this name; did you mean {}?", quoted(near)),
                None if is_region(name) => "this is a region; write ACCOUNT/REGION, or use --region".into(),
                None => "no account has this name; give an account's name or its twelve-digit id".into(),
            })),
            _ => {
                let each: Vec<_> = fitting.iter().map(|(id, name)| format!("{id} ({name})")).collect();
                Err(refuse(format!("several accounts have this name, so give one's id: {}", each.join(", "))))
            }
        }
    }

    /// Returns the place with its account's name, if that can be read.
    pub async fn with_account_name(&self, place: &Rc<Place>) -> Rc<Place> {
        if place.account_name().is_some() {
            return place.clone();
        }
        let name = self.account_names().await.as_ref().ok().and_then(|names| names.get(&place.account_id)).cloned();
        place.with_profile(Some(Rc::new(Profile { name, ..Profile::default() })))
    }

    /// Adds account names to a report that spans accounts. The engine reads names only if the table's rules need them.
    pub async fn name_accounts(&self, report: &mut Report) {
        let home = &self.engine.account.place().account_id;
        if report.resources.iter().all(|outcome| outcome.place.account_id == *home) {
            return;
        }
        let mut named = HashMap::new();
        for outcome in &mut report.resources {
            if !named.contains_key(&outcome.place) {
                named.insert(outcome.place.clone(), self.with_account_name(&outcome.place).await);
            }
            outcome.place = named[&outcome.place].clone();
        }
    }
}
