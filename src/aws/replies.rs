//! Checks that AWS's reply to a read is complete, and is the document that was requested.
//!
//! The SDK reads an empty body, half a document or a proxy's page as a reply in which every list is empty.
//! tagwright would then act as if there were no tags, no objects in a bucket or no snapshot policies.

use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::interceptors::Intercept;
use aws_smithy_runtime_api::client::interceptors::context::AfterDeserializationInterceptorContextRef;
use aws_smithy_runtime_api::client::orchestrator::Metadata;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::config_bag::ConfigBag;
use serde_json::Value;
use xmlparser::{ElementEnd, Token, Tokenizer};

use super::lifecycle_xml;

const LIFECYCLE: &str = "LifecycleConfiguration";

enum Document {
    /// The name of the reply's root element, and the children that the root must have.
    Xml(&'static str, &'static [&'static str]),
    /// JSON pointers to the members that the reply must have.
    Json(&'static [&'static str]),
    Stream,
}

fn expected(service: &str, operation: &str) -> Option<Document> {
    use Document::{Json, Xml};
    Some(match (service, operation) {
        ("S3", "ListBuckets") => Xml("ListAllMyBucketsResult", &[]),
        ("S3", "GetBucketLifecycleConfiguration") => Xml(LIFECYCLE, &[]),
        ("S3", "GetBucketAbac") => Xml("AbacStatus", &[]),
        ("S3", "GetBucketVersioning") => Xml("VersioningConfiguration", &[]),
        ("S3", "ListObjectVersions") => Xml("ListVersionsResult", &["IsTruncated"]),
        ("S3", "ListObjectsV2") => Xml("ListBucketResult", &["IsTruncated"]),
        // The body is a stream, whose length `download` checks.
        ("S3", "GetObject") => Document::Stream,
        ("S3 Control", "ListTagsForResource") => Xml("ListTagsForResourceResult", &[]),
        ("SSM", "ListTagsForResource") => Json(&["/TagList"]),
        ("SSM", "DescribeInstanceInformation") => Json(&["/InstanceInformationList"]),
        ("SSM", "DescribeActivations") => Json(&["/ActivationList"]),
        ("SSM", "GetParameter") => Json(&["/Parameter/Value", "/Parameter/Version"]),
        ("SSM", "GetParameters" | "GetParametersByPath" | "GetParameterHistory") => Json(&["/Parameters"]),
        ("DLM", "GetLifecyclePolicies") => Json(&["/Policies"]),
        ("DLM", "GetLifecyclePolicy") => Json(&["/Policy/State", "/Policy/PolicyDetails"]),
        _ => return None,
    })
}

#[derive(Debug, thiserror::Error)]
pub enum Unsound {
    #[error("the reply is empty, cut short or another document")]
    Damaged,
    /// The reply holds something that tagwright does not support, so a retry would not help.
    #[error("{0}")]
    NotUnderstood(String),
}

#[derive(Debug)]
pub struct WholeReplies;

impl Intercept for WholeReplies {
    fn name(&self) -> &'static str {
        "WholeReplies"
    }

    fn read_after_deserialization(
        &self,
        context: &AfterDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        config: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let (Some(call), Ok(_)) = (config.load::<Metadata>(), context.output_or_error()) else { return Ok(()) };
        let body = context.response().body().bytes().unwrap_or_default();
        match expected(call.service(), call.name()) {
            Some(Document::Xml(root, children)) => check_xml(body, root, children)?,
            Some(Document::Json(members)) => check_json(body, members)?,
            Some(Document::Stream) => {}
            // Fail any read operation that `expected` does not list. Whoever adds a new read must then also say what a
            // complete reply to it looks like.
            None if ["Get", "List", "Describe"].iter().any(|verb| call.name().starts_with(verb)) => Err(
                Unsound::NotUnderstood("tagwright cannot verify the reply to this call; please report this bug".into()),
            )?,
            None => {}
        }
        Ok(())
    }
}

fn check_json(body: &[u8], members: &[&str]) -> Result<(), Unsound> {
    let reply: Value = serde_json::from_slice(body).map_err(|_| Unsound::Damaged)?;
    let whole = members.iter().all(|member| reply.pointer(member).is_some_and(|value| !value.is_null()));
    if whole { Ok(()) } else { Err(Unsound::Damaged) }
}

/// Checks that `body` is a complete XML document with this root element and these children. It must use xmlparser, as
/// the SDK does. The SDK may silently stop reading a list at a syntax error, so this check has to notice exactly the
/// same errors.
fn check_xml(body: &[u8], root: &str, children: &[&str]) -> Result<(), Unsound> {
    let xml = str::from_utf8(body).map_err(|_| Unsound::Damaged)?;
    // Each open element, with the names of its children seen so far.
    let mut open: Vec<(&str, Vec<&str>)> = Vec::new();
    let mut is_whole = false;
    for token in Tokenizer::from(xml) {
        match token.map_err(|_| Unsound::Damaged)? {
            Token::ElementStart { local, .. } => {
                let name = local.as_str();
                if let Some((parent, earlier)) = open.last_mut() {
                    if root == LIFECYCLE
                        && let Some(reason) = lifecycle_xml::unexpected_child(parent, earlier, name)
                    {
                        return Err(Unsound::NotUnderstood(reason));
                    }
                    if !earlier.contains(&name) {
                        earlier.push(name);
                    }
                } else if name != root {
                    return Err(Unsound::Damaged);
                }
                open.push((name, Vec::new()));
            }
            Token::ElementEnd { end: end @ (ElementEnd::Close(..) | ElementEnd::Empty), .. } => {
                let (name, seen) = open.pop().ok_or(Unsound::Damaged)?;
                if matches!(end, ElementEnd::Close(_, closed) if closed != name) {
                    return Err(Unsound::Damaged);
                }
                is_whole = open.is_empty() && children.iter().all(|child| seen.contains(child));
            }
            _ => {}
        }
    }
    if is_whole { Ok(()) } else { Err(Unsound::Damaged) }
}
