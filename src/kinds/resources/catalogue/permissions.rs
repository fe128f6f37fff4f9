//! The IAM permissions that tagwright needs for a resource type. They are derived from the calls in the type's
//! catalogue row, so they always match the calls that are made.

use serde::Serialize;

use super::Type;
use super::wire::{Call, Lookup, On};

/// One IAM statement. Each resource is `*`, or an ARN with `${Partition}`, `${Region}` and `${Account}` placeholders.
#[derive(Serialize)]
pub struct Grant {
    pub actions: Vec<&'static str>,
    pub resources: Vec<String>,
}

impl Type {
    pub fn arn_template(&self, id: &str) -> String {
        let region = if self.taggable.arn_has_region { "${Region}" } else { "" };
        let account = if self.taggable.arn_has_account { "${Account}" } else { "" };
        format!("arn:${{Partition}}:{}:{region}:{account}:{}{id}", self.taggable.service, self.taggable.lead)
    }

    pub fn read_grants(&self) -> Vec<Grant> {
        let mut calls = Vec::new();
        for way in self.ways() {
            calls.extend(way.within.into_iter().chain([&way.list]).map(|list| (&list.call, On::Everything)));
            if let Lookup::Calls(reads) = way.lookup {
                calls.extend(reads.iter().map(|read| (&read.call, On::Itself)));
            }
            calls.extend(way.creation_time.map(|read| (&read.call, On::Itself)));
        }
        self.grants(calls)
    }

    pub fn write_grants(&self) -> Vec<Grant> {
        self.grants(self.ways().flat_map(|way| [(&way.tag, On::Itself), (&way.untag, On::Itself)]).collect())
    }

    /// Builds the IAM statements that allow these calls, one for each distinct `Resource`. The `On` next to each call
    /// is the `Resource` to use if the call's own `on` field is not set.
    fn grants(&self, calls: Vec<(&Call, On)>) -> Vec<Grant> {
        let mut grants = Vec::new();
        for (call, usual) in calls {
            self.allow(&mut grants, call.actions.unwrap_or(&[call.name]), call.on.unwrap_or(usual));
            if !call.also_on_itself.is_empty() {
                self.allow(&mut grants, call.also_on_itself, On::Itself);
            }
        }
        grants
    }

    /// Adds the actions to the statement whose `Resource` is `on`, and creates that statement if there is none yet.
    fn allow(&self, grants: &mut Vec<Grant>, actions: &[&'static str], on: On) {
        let resources = vec![match on {
            On::Everything => "*".into(),
            On::Itself => self.arn_template("*"),
            On::Arn(arn) => arn.into(),
        }];
        let index = grants.iter().position(|grant| grant.resources == resources).unwrap_or_else(|| {
            grants.push(Grant { actions: Vec::new(), resources });
            grants.len() - 1
        });
        let allowed = &mut grants[index].actions;
        allowed.extend(actions);
        allowed.sort_unstable();
        allowed.dedup();
    }
}
