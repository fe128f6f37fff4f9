//! The IAM permissions that tagwright needs for a resource type. They are derived from the calls in the type's
//! catalogue row, so they always match the calls that are made.

use serde::Serialize;

use super::Type;
use super::wire::{Call, Lookup, On};

/// One IAM statement. Each resource is `*`, or an ARN with `${Partition}`, `${Region}` and `${Account}` placeholders.
#[derive(Clone, Serialize)]
pub struct Grant {
    pub actions: Vec<&'static str>,
    pub resources: Vec<String>,
}

impl Type {
    /// The type's ARNs as an IAM resource, with `*` for each part of the id.
    pub fn arn_pattern(&self) -> String {
        let (head, id) = self.details().arn.split_at(self.details().arn.len() - self.id_form().len());
        let literals = id.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.1));
        // One `*` is enough for variables that have only a separator between them.
        let parts = literals.filter(|literal| !["/", ":"].contains(literal)).map(|literal| format!("*{literal}"));
        format!("{head}{}", parts.collect::<String>())
    }

    /// The part of the ARN template that stands for the id, such as `${MeshName}/virtualNode/${VirtualNodeName}`.
    fn id_form(&self) -> &'static str {
        let resource = self.details().arn.splitn(6, ':').last().unwrap_or_default();
        resource.strip_prefix(self.taggable.lead).unwrap_or(resource)
    }

    pub fn read_grants(&self) -> Vec<Grant> {
        let mut calls = Vec::new();
        for way in &self.details().ways {
            calls.extend(way.within.iter().chain([&way.list]).map(|list| (&list.call, On::Everything)));
            if let Lookup::Calls(reads) = &way.lookup {
                calls.extend(reads.iter().map(|read| (&read.call, On::Itself)));
            }
            calls.extend(way.creation_time.iter().map(|read| (&read.call, On::Itself)));
        }
        self.grants(calls)
    }

    pub fn write_grants(&self) -> Vec<Grant> {
        self.grants(
            self.details().ways.iter().flat_map(|way| [(&way.tag, On::Itself), (&way.untag, On::Itself)]).collect(),
        )
    }

    /// Builds the IAM statements that allow these calls, one for each distinct `Resource`. The `On` next to each call
    /// is the `Resource` to use if the call's own `on` field is not set.
    fn grants(&self, calls: Vec<(&Call, On)>) -> Vec<Grant> {
        let mut grants = Vec::new();
        for (call, usual) in calls {
            self.allow(&mut grants, call.actions.as_deref().unwrap_or(&[call.name]), call.on.unwrap_or(usual));
            if !call.also_on_itself.is_empty() {
                self.allow(&mut grants, &call.also_on_itself, On::Itself);
            }
        }
        grants
    }

    /// Adds the actions to the statement whose `Resource` is `on`, and creates that statement if there is none yet.
    fn allow(&self, grants: &mut Vec<Grant>, actions: &[&'static str], on: On) {
        let resources = vec![match on {
            On::Everything => "*".into(),
            On::Itself => self.arn_pattern(),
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
