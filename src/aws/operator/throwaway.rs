//! Makes and removes the bucket of a selftest.

use aws_sdk_s3::types::CreateBucketConfiguration;

use super::patiently;
use crate::aws::{Aws, Called};
use crate::calls::{CallResult, Fault};

impl Aws {
    pub async fn create_bucket(&self, name: &str) -> CallResult<()> {
        let region = self.place.region.as_str();
        // us-east-1 refuses its own name here.
        let location = (region != "us-east-1")
            .then(|| CreateBucketConfiguration::builder().location_constraint(region.into()).build());
        let call = self.s3(region).create_bucket().bucket(name).set_create_bucket_configuration(location);
        call.send().await.called("s3:CreateBucket").map(drop)
    }

    /// S3 refuses if it holds anything.
    pub async fn delete_bucket(&self, name: &str) -> CallResult<()> {
        let call =
            self.s3(&self.place.region).delete_bucket().bucket(name).expected_bucket_owner(&self.place.account_id);
        match patiently("s3:DeleteBucket", || call.clone().send()).await {
            Err(error) if error.fault != Fault::Gone => Err(error),
            _ => Ok(()),
        }
    }
}
