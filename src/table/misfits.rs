//! Warns of rules that are valid, but cannot work together with another section of the table.

use super::shared::{INSTANCE, VOLUME};
use super::{Accounts, Choice};
use crate::document::{Span, quoted};
use crate::kinds::policies::read::{PolicyRule, PolicyState};
use crate::kinds::resources::Type;
use crate::model::{Arn, Place, is_account_id};
use crate::rules::{Reader, Rule, SharedRules};

/// Warns of a rule that applies only to global resource types, if `accounts.regions` lacks us-east-1. Global types are
/// managed only from that region, so the rule does nothing. A rule that also applies to regional types, such as one
/// with `types: "*"`, gets no warning.
pub fn warn_of_unreached_types(reader: &mut Reader, accounts: &Accounts, shared: &SharedRules) {
    let places: Vec<_> = accounts.regions.iter().map(|region| Place::new("", region)).collect();
    let is_unreached =
        |name: &&str| Type::named(name).is_some_and(|kind| !places.iter().any(|place| kind.is_managed_from(place)));
    for (rule, types) in shared.iter().filter(|_| !places.is_empty()) {
        if !types.is_empty() && types.iter().all(is_unreached) {
            let message = "this rule does nothing, because global types are managed only from us-east-1";
            reader.found.warn(rule.span, message, "add us-east-1 to `accounts.regions`");
        }
    }
}

/// Warns if a snapshot policy's `execution_role_arn` has a fixed account id, but the table may cover other accounts.
/// The policy would fail in those accounts, because it cannot use another account's role. A policy that has a `match`
/// section gets no warning, because its conditions may limit it to the role's account.
pub fn warn_of_fixed_roles(reader: &mut Reader, accounts: &Accounts, at: Span, policies: &[PolicyRule]) {
    let is_only_for = |id: &str| matches!(&accounts.choice, Choice::Ids(ids) if ids.iter().all(|each| each == id));
    for policy in policies.iter().filter(|policy| policy.state != PolicyState::Absent && policy.matcher.is_empty()) {
        let Some(role) = policy.execution_role_arn.as_deref().and_then(Arn::parse) else { continue };
        if is_account_id(role.account_id) && !is_only_for(role.account_id) {
            let message = format!(
                "the policy {} names a role in {}, so it fails in any other account",
                quoted(&policy.name),
                role.account_id
            );
            reader.found.warn(at, message, "write `${account_id}` in its `execution_role_arn`");
        }
    }
}

/// Warns of a rule whose tag would break one of the table's snapshot policies. Returns true if there is such a rule.
///
/// For example, a schedule has `copy_tags`, and also has `Team` in its `tags_to_add`. If a rule sets `Team` on a
/// volume, the volume's snapshot would get that key twice, and DLM would put the whole policy in the ERROR state.
pub fn check_keys_that_policies_add(reader: &mut Reader, shared: &SharedRules, policies: &[PolicyRule]) -> bool {
    let mut has_any = false;
    for policy in policies.iter().filter(|policy| policy.state == PolicyState::Enabled) {
        let source = if policy.details.makes_images() { INSTANCE } else { VOLUME };
        for added in policy.details.keys_copied_and_added() {
            let sets_it = |rule: &Rule| rule.gives().any(|(key, _)| key == added);
            for (rule, _) in shared.iter().filter(|(rule, types)| types.contains(&source) && sets_it(rule)) {
                let message = format!(
                    "the policy {} both copies and adds the tag {}, so a resource with that tag would break the \
                     policy; this rule will not add the tag to resources that the policy backs up",
                    quoted(&policy.name),
                    quoted(added)
                );
                reader.found.warn(rule.span, message, "take the key out of the schedule's `tags_to_add`");
                has_any = true;
            }
        }
    }
    has_any
}
