//! Checks that a lifecycle document holds nothing that this program does not know.
//!
//! The SDK drops unknown elements in silence. If S3 gains a new kind of filter, writing a rule back
//! without it would make someone else's expiry cover more objects.

/// Why `name` may not follow the `earlier` children of `parent`, if it may not.
pub fn surprise(parent: &str, earlier: &[&str], name: &str) -> Option<String> {
    let (individual, repeated) = children(parent);
    let expected = repeated.contains(&name) || individual.contains(&name) && !earlier.contains(&name);
    (!expected).then(|| {
        format!(
            "a rule has an unexpected <{name}> in <{parent}>, so the rules cannot be carried over whole; \
             upgrade tagwright, or ignore this bucket"
        )
    })
}

/// The children that an element may have once, and those that it may repeat.
fn children(parent: &str) -> (&'static [&'static str], &'static [&'static str]) {
    match parent {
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
