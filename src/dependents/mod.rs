//! What depends on a tag, apart from backups: Terraform, IAM policies, tag policies and the bill. Nothing here prints.

pub mod access;
pub mod checks;
pub mod key_changes;
pub mod recording;
pub mod terraform_state;
