//! Reads the `userIdentity` of a CloudTrail record to find who made the call. Only its `type` field is always present.

use serde_json::Value;

fn text<'a>(identity: &'a Value, path: &str) -> Option<&'a str> {
    identity.pointer(path)?.as_str().filter(|text| !text.is_empty())
}

/// The parts of the caller's ARN after the first `/`. For an assumed role, they are the role and the session name.
fn arn_parts(identity: &Value) -> impl DoubleEndedIterator<Item = &str> {
    text(identity, "/arn").and_then(|arn| arn.split_once('/')).into_iter().flat_map(|(_, path)| path.split('/'))
}

pub fn session_name(identity: &Value) -> Option<&str> {
    if text(identity, "/type")? != "AssumedRole" {
        return None;
    }
    arn_parts(identity).next_back().or_else(|| Some(text(identity, "/principalId")?.split_once(':')?.1))
}

/// The caller's name, as used for `${creator}`.
pub fn creator(identity: &Value) -> Option<&str> {
    let field = |path| text(identity, path);
    // Prefer `sourceIdentity`. A role's session name is less reliable, because the caller can set it to anything.
    let named = field("/sessionContext/sourceIdentity").or_else(|| match field("/type")? {
        "Root" => Some("root"),
        "AssumedRole" => session_name(identity).filter(|_| is_single_sign_on(identity)).or(role_name(identity)),
        "FederatedUser" => arn_parts(identity).next_back().or_else(|| Some(field("/principalId")?.split_once(':')?.1)),
        _ => field("/userName").or_else(|| arn_parts(identity).next_back()),
    });
    named.or_else(|| field("/invokedBy"))
}

/// True if an AWS service made the call on its own initiative, and not on behalf of a caller.
pub fn is_a_service(identity: &Value) -> bool {
    let issuer = text(identity, "/sessionContext/sessionIssuer/arn");
    let is_linked_role = issuer.is_some_and(|arn| arn.contains(":role/aws-service-role/"))
        || arn_parts(identity).next().is_some_and(|role| role.starts_with("AWSServiceRoleFor"));
    let names_only_a_service = text(identity, "/invokedBy").is_some_and(|service| creator(identity) == Some(service));
    text(identity, "/type") == Some("AWSService")
        || is_linked_role
        || names_only_a_service
        || is_a_service_using_a_role(identity)
}

/// Services that create resources on a caller's behalf. Their calls carry the caller's identity, or a role that the
/// caller chose. "AWS Internal" is the console.
const ACT_FOR_A_CALLER: [&str; 5] = [
    "cloudformation.amazonaws.com",
    "cloudcontrolapi.amazonaws.com",
    "servicecatalog.amazonaws.com",
    "signin.amazonaws.com",
    "AWS Internal",
];

/// True if a service such as AWS Backup or DLM made the call with an ordinary IAM role. Such a call looks like any
/// other from that role, except that `invokedBy` names the service.
fn is_a_service_using_a_role(identity: &Value) -> bool {
    let is_a_person = text(identity, "/sessionContext/sourceIdentity").is_some() || is_single_sign_on(identity);
    text(identity, "/type") == Some("AssumedRole")
        && text(identity, "/invokedBy").is_some_and(|service| !ACT_FOR_A_CALLER.contains(&service))
        && !is_a_person
}

fn role_name(identity: &Value) -> Option<&str> {
    text(identity, "/sessionContext/sessionIssuer/userName").or_else(|| arn_parts(identity).next())
}

fn is_single_sign_on(identity: &Value) -> bool {
    let issuer = text(identity, "/sessionContext/sessionIssuer/arn");
    role_name(identity).is_some_and(|role| role.starts_with("AWSReservedSSO_"))
        || issuer.is_some_and(|arn| arn.contains("/aws-reserved/sso.amazonaws.com/"))
}
