//! Creates and deletes the temporary bucket that `tagwright selftest` uses.

use aws_sdk_s3::types::CreateBucketConfiguration;

use super::with_retries;
use crate::aws::{Aws, Called};
use crate::calls::{CallResult, Fault};

impl Aws {
    pub async fn create_bucket(&self, name: &str) -> CallResult<()> {
        let region = self.place.region.as_str();
        // S3 rejects `us-east-1` as a LocationConstraint, so it must be omitted in that region.
        let location = (region != "us-east-1")
            .then(|| CreateBucketConfiguration::builder().location_constraint(region.into()).build());
        let call = self.s3(region).create_bucket().bucket(name).set_create_bucket_configuration(location);
        call.send().await.called("s3:CreateBucket").map(drop)
    }

    /// Deletes the bucket, if it still exists. S3 refuses unless the bucket is empty.
    pub async fn delete_bucket(&self, name: &str) -> CallResult<()> {
        let call =
            self.s3(&self.place.region).delete_bucket().bucket(name).expected_bucket_owner(&self.place.account_id);
        match with_retries("s3:DeleteBucket", || call.clone().send()).await {
            Err(error) if error.fault != Fault::Gone => Err(error),
            _ => Ok(()),
        }
    }
}
