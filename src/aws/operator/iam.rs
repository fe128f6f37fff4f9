//! Reads the IAM policies that are in force in an account.

use std::collections::HashSet;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::aws::Aws;
use crate::aws::client::{ApiCall, damaged};
use crate::calls::{CallResult, Deadline, Page};
use crate::kinds::resources::catalogue::paths::{all, is_true, text, texts};
use crate::table::inspection::AccessPolicy;

const CALL: &str = "iam:GetAccountAuthorizationDetails";
/// For each sort of identity: its name in messages, and the paths of its list, its name and its inline policies.
const IDENTITIES: [[&str; 4]; 3] = [
    ["user", "UserDetailList.member", "UserName", "UserPolicyList.member"],
    ["group", "GroupDetailList.member", "GroupName", "GroupPolicyList.member"],
    ["role", "RoleDetailList.member", "RoleName", "RolePolicyList.member"],
];
const ATTACHED: &str = "AttachedManagedPolicies.member.PolicyArn";
const BOUNDARY: &str = "PermissionsBoundary.PermissionsBoundaryArn";
const OTHER_PATHS: [&str; 7] = [
    "IsTruncated|Marker",
    ATTACHED,
    BOUNDARY,
    "AssumeRolePolicyDocument",
    "PolicyName|PolicyDocument",
    "Policies.member.Arn",
    "PolicyVersionList.member.Document|IsDefaultVersion",
];

impl Aws {
    /// The inline and trust policies, and the default version of each managed policy that is attached or is a boundary.
    pub(super) async fn policies_in_force(&self) -> CallResult<Vec<AccessPolicy>> {
        let paths = [&OTHER_PATHS[..], IDENTITIES.as_flattened()].concat();
        let page = |cursor| async {
            let reply = self.read(ApiCall::new("iam", CALL).with("Marker", cursor), &paths).await?;
            let marker = || text(&reply, "Marker").map(String::from).ok_or_else(|| damaged(CALL));
            let next = is_true(&reply, "IsTruncated").then(marker).transpose()?;
            Ok(Page { items: vec![reply], next })
        };
        let pages = Deadline::distant().all_pages(page).await?;
        let in_all_pages = |path| pages.iter().flat_map(move |page| all(page, path));
        let mut documents = Vec::new();
        let mut attached = HashSet::new();
        for [sort, list, name, inline] in IDENTITIES {
            for identity in in_all_pages(list) {
                let owner = format!("{sort} {}", text(identity, name).unwrap_or_default());
                attached.extend(texts(identity, ATTACHED).chain(texts(identity, BOUNDARY)));
                for policy in all(identity, inline) {
                    documents.push((format!("{} (in {owner})", name_of(policy)), text(policy, "PolicyDocument")));
                }
                if let Some(trust) = text(identity, "AssumeRolePolicyDocument") {
                    documents.push((format!("that says who may assume the {owner}"), Some(trust)));
                }
            }
        }
        for policy in
            in_all_pages("Policies.member").filter(|each| text(each, "Arn").is_some_and(|arn| attached.contains(arn)))
        {
            let default = all(policy, "PolicyVersionList.member")
                .into_iter()
                .find(|version| is_true(version, "IsDefaultVersion"));
            documents.push((name_of(policy).into(), default.and_then(|version| text(version, "Document"))));
        }
        let parse = |(name, encoded): (String, Option<&str>)| {
            let document = serde_json::from_str(&percent_decode_str(encoded?).decode_utf8_lossy()).ok()?;
            Some(AccessPolicy { name, document })
        };
        documents.into_iter().map(parse).collect::<Option<_>>().ok_or_else(|| damaged(CALL))
    }
}

fn name_of(policy: &Value) -> &str {
    text(policy, "PolicyName|Arn").unwrap_or_default()
}
