//! Who made a call, from CloudTrail's `userIdentity`, in which only `type` is sure to be present.

use serde_json::Value;

fn text<'a>(identity: &'a Value, path: &str) -> Option<&'a str> {
    identity.pointer(path)?.as_str().filter(|text| !text.is_empty())
}

/// The parts of the caller's ARN after its type, such as role and session.
fn arn_parts(identity: &Value) -> impl DoubleEndedIterator<Item = &str> {
    text(identity, "/arn").and_then(|arn| arn.split_once('/')).into_iter().flat_map(|(_, path)| path.split('/'))
}

pub fn session_name(identity: &Value) -> Option<&str> {
    if text(identity, "/type")? != "AssumedRole" {
        return None;
    }
    arn_parts(identity).next_back().or_else(|| Some(text(identity, "/principalId")?.split_once(':')?.1))
}

pub fn creator(identity: &Value) -> Option<&str> {
    let field = |path| text(identity, path);
    // Callers choose their own session names, so a source identity is the better witness.
    let named = field("/sessionContext/sourceIdentity").or_else(|| match field("/type")? {
        "Root" => Some("root"),
        "AssumedRole" => session_name(identity).filter(|_| is_single_sign_on(identity)).or(role_name(identity)),
        "FederatedUser" => arn_parts(identity).next_back().or_else(|| Some(field("/principalId")?.split_once(':')?.1)),
        _ => field("/userName").or_else(|| arn_parts(identity).next_back()),
    });
    named.or_else(|| field("/invokedBy"))
}

/// Whether AWS made the call for its own reasons, and not for a caller whose identity it passed on.
pub fn is_a_service(identity: &Value) -> bool {
    let issuer = text(identity, "/sessionContext/sessionIssuer/arn");
    let is_linked_role = issuer.is_some_and(|arn| arn.contains(":role/aws-service-role/"))
        || arn_parts(identity).next().is_some_and(|role| role.starts_with("AWSServiceRoleFor"));
    let names_only_a_service = text(identity, "/invokedBy").is_some_and(|service| creator(identity) == Some(service));
    text(identity, "/type") == Some("AWSService") || is_linked_role || names_only_a_service || uses_a_role(identity)
}

/// Services that deploy what their caller asks for. The identity on their calls is that caller's, or the role that
/// the caller chose. "AWS Internal" is the console.
const PASS_CALLS_ON: [&str; 5] = [
    "cloudformation.amazonaws.com",
    "cloudcontrolapi.amazonaws.com",
    "servicecatalog.amazonaws.com",
    "signin.amazonaws.com",
    "AWS Internal",
];

/// AWS Backup, DLM and others act under an ordinary role, and only `invokedBy` shows that no person made the call.
fn uses_a_role(identity: &Value) -> bool {
    let is_a_person = text(identity, "/sessionContext/sourceIdentity").is_some() || is_single_sign_on(identity);
    text(identity, "/type") == Some("AssumedRole")
        && text(identity, "/invokedBy").is_some_and(|service| !PASS_CALLS_ON.contains(&service))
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
