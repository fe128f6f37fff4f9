//! Checks that a bucket's lifecycle configuration holds only elements that tagwright knows.
//!
//! The SDK silently drops unknown elements. Suppose that S3 gains a new kind of filter, and someone else's rule uses
//! it. tagwright would write that rule back without the filter, and the rule would then expire more objects.

/// Checks one child element of `parent`. Returns an error message if the child is unknown, or is a duplicate that is
/// not allowed. The slice `earlier` names the siblings that precede this child.
pub fn unexpected_child(parent: &str, earlier: &[&str], name: &str) -> Option<String> {
    let (once, repeatable) = allowed_children(parent);
    let is_allowed = repeatable.contains(&name) || (once.contains(&name) && !earlier.contains(&name));
    (!is_allowed).then(|| {
        format!(
            "a lifecycle rule has an unexpected <{name}> in <{parent}>, which would be lost if tagwright rewrote the \
             bucket's rules; upgrade tagwright, or ignore this bucket"
        )
    })
}

/// Returns two lists of the child elements that `parent` may have: those allowed once, then those that may repeat.
fn allowed_children(parent: &str) -> (&'static [&'static str], &'static [&'static str]) {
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
