//! Checks that a lifecycle document holds nothing that this program does not know.
//!
//! The SDK drops unknown elements in silence. If S3 gains a new kind of filter, writing a rule back
//! without it would make someone else's expiry cover more objects.

use std::sync::{Arc, OnceLock};

use aws_sdk_s3::config::interceptors::AfterDeserializationInterceptorContextRef;
use aws_sdk_s3::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_s3::error::BoxError;
use xmlparser::{ElementEnd, Token, Tokenizer};

#[derive(Clone, Debug, Default)]
pub struct KeepBody(Arc<OnceLock<Vec<u8>>>);

impl Intercept for KeepBody {
    fn name(&self) -> &'static str {
        "KeepBody"
    }

    fn read_after_deserialization(
        &self,
        context: &AfterDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        self.0.get_or_init(|| context.response().body().bytes().unwrap_or_default().into());
        Ok(())
    }
}

impl KeepBody {
    pub fn check(&self) -> Result<(), String> {
        let damaged = || String::from("S3's reply is not a whole lifecycle document");
        let xml = self.0.get().and_then(|body| str::from_utf8(body).ok()).ok_or_else(damaged)?;
        // Each open element, with the children that it has had so far.
        let mut open = vec![("", Vec::new())];
        for token in Tokenizer::from(xml) {
            match token.map_err(|_| damaged())? {
                Token::ElementStart { local, .. } => {
                    let (name, (parent, seen)) = (local.as_str(), open.last_mut().ok_or_else(damaged)?);
                    let (single, repeated) = children(parent);
                    if !repeated.contains(&name) {
                        if !single.contains(&name) || seen.contains(&name) {
                            return Err(format!("a rule has an unexpected <{name}> in <{parent}>"));
                        }
                        seen.push(name);
                    }
                    open.push((name, Vec::new()));
                }
                Token::ElementEnd { end: ElementEnd::Close(..) | ElementEnd::Empty, .. } => drop(open.pop()),
                _ => {}
            }
        }
        if matches!(open.as_slice(), [(_, roots)] if roots.len() == 1) { Ok(()) } else { Err(damaged()) }
    }
}

/// The children that an element may have once, and those that it may repeat.
fn children(parent: &str) -> (&'static [&'static str], &'static [&'static str]) {
    match parent {
        "" => (&["LifecycleConfiguration"], &[]),
        "LifecycleConfiguration" => (&[], &["Rule"]),
        "Rule" => (
            &[
                "ID",
                "Status",
                "Prefix",
                "Filter",
                "Expiration",
                "NoncurrentVersionExpiration",
                "AbortIncompleteMultipartUpload",
            ],
            &["Transition", "NoncurrentVersionTransition"],
        ),
        "Filter" => (&["Prefix", "Tag", "ObjectSizeGreaterThan", "ObjectSizeLessThan", "And"], &[]),
        "And" => (&["Prefix", "ObjectSizeGreaterThan", "ObjectSizeLessThan"], &["Tag"]),
        "Tag" => (&["Key", "Value"], &[]),
        "Transition" => (&["Days", "Date", "StorageClass"], &[]),
        "Expiration" => (&["Days", "Date", "ExpiredObjectDeleteMarker"], &[]),
        "NoncurrentVersionTransition" => (&["NoncurrentDays", "NewerNoncurrentVersions", "StorageClass"], &[]),
        "NoncurrentVersionExpiration" => (&["NoncurrentDays", "NewerNoncurrentVersions"], &[]),
        "AbortIncompleteMultipartUpload" => (&["DaysAfterInitiation"], &[]),
        _ => (&[], &[]),
    }
}
