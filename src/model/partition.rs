//! The description of one partition. `regions.rs` lists them all.

/// One of AWS's separate clouds, such as `aws-cn`.
pub struct Partition {
    pub name: &'static str,
    /// The text that the names of all its regions start with.
    pub start: &'static str,
    /// The end of its host names.
    pub suffix: &'static str,
    pub dual_stack_suffix: &'static str,
}
