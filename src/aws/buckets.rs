//! The AWS calls for buckets. Tags use the S3 Control API, which can change single tags, whereas the S3 API can only
//! replace all of a bucket's tags. Everything else uses the S3 API.

use async_trait::async_trait;
use aws_config::Region;
use aws_sdk_s3::error::ProvideErrorMetadata;
use aws_sdk_s3::types::{BucketLifecycleConfiguration, EncodingType};
use aws_sdk_s3control::config::endpoint::{DefaultResolver, EndpointFuture, Params, ResolveEndpoint};

use super::call_names::{self, CallName};
use super::errors::Called;
use super::replies::WholeReplies;
use super::{Aws, lifecycle_shapes, non_empty, to_chrono};
use crate::calls::{CallError, CallResult, Fault, Page};
use crate::clock;
use crate::kinds::buckets;
use crate::kinds::buckets::{Bucket, Configuration, Contents, FRESH_FOR, Versioning};
use crate::model::Tags;
use crate::rules::TagWrite;

/// Makes the SDK use a custom S3 Control endpoint URL exactly as it was configured. The default resolver puts the
/// account ID in front of the host, which turns `127.0.0.1` into `111122223333.127.0.0.1`.
#[derive(Debug, Default)]
struct NoAccountInCustomHost(DefaultResolver);

impl ResolveEndpoint for NoAccountInCustomHost {
    fn resolve_endpoint<'a>(&'a self, params: &'a Params) -> EndpointFuture<'a> {
        let resolved = self.0.resolve_endpoint(params);
        match params.endpoint().filter(|url| !url.contains(".amazonaws.com")) {
            Some(url) => {
                EndpointFuture::new(async move { Ok(resolved.await?.into_builder().url(url.to_owned()).build()) })
            }
            None => resolved,
        }
    }
}

impl Aws {
    pub(super) fn s3(&self, region: &str) -> aws_sdk_s3::Client {
        let build = || {
            let config = aws_sdk_s3::config::Builder::from(&self.config).region(Region::new(region.to_owned()));
            let config = config.interceptor(WholeReplies).interceptor(self.silence.clone());
            aws_sdk_s3::Client::from_conf(config.force_path_style(self.config.endpoint_url().is_some()).build())
        };
        self.s3.borrow_mut().entry(region.into()).or_insert_with(build).clone()
    }

    fn s3_control(&self, region: &str) -> aws_sdk_s3control::Client {
        let build = || {
            let config = aws_sdk_s3control::config::Builder::from(&self.config).region(Region::new(region.to_owned()));
            let config = config.interceptor(WholeReplies).interceptor(self.silence.clone());
            aws_sdk_s3control::Client::from_conf(config.endpoint_resolver(NoAccountInCustomHost::default()).build())
        };
        self.s3_control.borrow_mut().entry(region.into()).or_insert_with(build).clone()
    }

    fn bucket_arn(&self, bucket: Bucket) -> String {
        format!("arn:{}:s3:::{}", self.partition, bucket.name)
    }

    fn owner(&self) -> &str {
        &self.place.account_id
    }
}

#[async_trait(?Send)]
impl buckets::Reads for Aws {
    async fn list_buckets(&self, cursor: Option<String>) -> CallResult<Page<String>> {
        let region = &self.place.region;
        let call =
            self.s3(region).list_buckets().bucket_region(region).max_buckets(1000).set_continuation_token(cursor);
        let reply = call.send().await.called(call_names::S3_LIST_BUCKETS)?;
        let here = reply
            .buckets
            .into_iter()
            .flatten()
            .filter(|bucket| bucket.bucket_region().is_none_or(|home| home == region));
        Ok(Page { items: here.filter_map(|bucket| bucket.name).collect(), next: non_empty(reply.continuation_token) })
    }

    async fn buckets_like(&self, name: &str, cursor: Option<String>) -> CallResult<Page<buckets::ListedBucket>> {
        let here = &self.place.region;
        let call = self.s3(here).list_buckets().prefix(name).max_buckets(1000).set_continuation_token(cursor);
        let reply = call.send().await.called(call_names::S3_LIST_BUCKETS)?;
        let buckets = reply.buckets.into_iter().flatten();
        let items = buckets.filter_map(|each| {
            Some(buckets::ListedBucket {
                created: each.creation_date().and_then(super::to_chrono),
                name: each.name?,
                region: each.bucket_region.unwrap_or_else(|| here.clone()),
            })
        });
        Ok(Page { items: items.collect(), next: non_empty(reply.continuation_token) })
    }

    async fn bucket_tags(&self, bucket: Bucket<'_>) -> CallResult<Tags> {
        let call = self
            .s3_control(bucket.region)
            .list_tags_for_resource()
            .account_id(self.owner())
            .resource_arn(self.bucket_arn(bucket));
        let reply = call.send().await.called(call_names::S3CONTROL_LIST_TAGS_FOR_RESOURCE)?;
        Ok(reply.tags.into_iter().flatten().map(|tag| (tag.key, tag.value)).collect())
    }

    async fn lifecycle(&self, bucket: Bucket<'_>) -> CallResult<Configuration> {
        const CALL: CallName = call_names::S3_GET_BUCKET_LIFECYCLE_CONFIGURATION;
        let call = self
            .s3(bucket.region)
            .get_bucket_lifecycle_configuration()
            .bucket(bucket.name)
            .expected_bucket_owner(self.owner());
        let reply = match call.send().await {
            Err(error) if error.code() == Some("NoSuchLifecycleConfiguration") => return Ok(Configuration::default()),
            result => result.called(CALL)?,
        };
        let rules = reply.rules().iter().map(lifecycle_shapes::from_sdk).collect::<Result<_, _>>();
        let rules = rules.map_err(|reason| CallError::new(CALL, Fault::Invalid, reason))?;
        Ok(Configuration {
            rules,
            minimum_size: reply.transition_default_minimum_object_size.map(|size| size.as_str().into()),
        })
    }

    async fn versioning(&self, bucket: Bucket<'_>) -> CallResult<Versioning> {
        const CALL: CallName = call_names::S3_GET_BUCKET_VERSIONING;
        let call =
            self.s3(bucket.region).get_bucket_versioning().bucket(bucket.name).expected_bucket_owner(self.owner());
        match call.send().await.called(CALL)?.status().map(|status| status.as_str()) {
            None => Ok(Versioning::Never),
            Some("Enabled") => Ok(Versioning::Enabled),
            Some("Suspended") => Ok(Versioning::Suspended),
            Some(other) => {
                Err(CallError::new(CALL, Fault::Invalid, format!("the versioning status {other} is not known")))
            }
        }
    }

    async fn has_abac(&self, bucket: Bucket<'_>) -> CallResult<bool> {
        let call = self.s3(bucket.region).get_bucket_abac().bucket(bucket.name).expected_bucket_owner(self.owner());
        let reply = call.send().await;
        // An S3 that has no ABAC ignores the `?abac` in the request, and lists the bucket.
        let body = reply.as_ref().err().and_then(|error| error.raw_response()?.body().bytes());
        if body.is_some_and(|body| String::from_utf8_lossy(body).contains("<ListBucketResult")) {
            return Ok(false);
        }
        let reply = reply.called(call_names::S3_GET_BUCKET_ABAC)?;
        Ok(reply.abac_status().and_then(|abac| abac.status()).is_some_and(|status| status.as_str() != "Disabled"))
    }

    async fn contents(&self, bucket: Bucket<'_>) -> CallResult<Contents> {
        // Ask for URL-encoded object keys, because a key may contain characters that XML cannot represent.
        let call = self.s3(bucket.region).list_object_versions().bucket(bucket.name).encoding_type(EncodingType::Url);
        let reply =
            call.expected_bucket_owner(self.owner()).send().await.called(call_names::S3_LIST_OBJECT_VERSIONS)?;
        let versions = reply.versions().iter().map(|version| version.last_modified());
        let mut times = versions.chain(reply.delete_markers().iter().map(|marker| marker.last_modified()));
        let recent = clock::now() - FRESH_FOR;
        Ok(match (times.all(|time| time.and_then(to_chrono) >= Some(recent)), reply.is_truncated) {
            (false, _) => Contents::Old,
            (true, Some(false)) => Contents::Fresh,
            (true, _) => Contents::FreshFirstPage,
        })
    }
}

#[async_trait(?Send)]
impl buckets::Writes for Aws {
    async fn retag_bucket(&self, bucket: Bucket<'_>, write: &TagWrite) -> CallResult<()> {
        let client = self.s3_control(bucket.region);
        let arn = self.bucket_arn(bucket);
        match write {
            TagWrite::Remove(keys) => {
                let call = client.untag_resource().account_id(self.owner()).resource_arn(arn);
                call.set_tag_keys(Some(keys.keys().cloned().collect()))
                    .send()
                    .await
                    .called(call_names::S3CONTROL_UNTAG_RESOURCE)
                    .map(drop)
            }
            TagWrite::Set(tags) => {
                const CALL: CallName = call_names::S3CONTROL_TAG_RESOURCE;
                let tags = tags
                    .iter()
                    .map(|(key, value)| aws_sdk_s3control::types::Tag::builder().key(key).value(value).build());
                let call = client.tag_resource().account_id(self.owner()).resource_arn(arn);
                call.set_tags(Some(tags.collect::<Result<_, _>>().called(CALL)?)).send().await.called(CALL).map(drop)
            }
        }
    }

    async fn replace_lifecycle(&self, bucket: Bucket<'_>, configuration: &Configuration) -> CallResult<()> {
        const CALL: CallName = call_names::S3_PUT_BUCKET_LIFECYCLE_CONFIGURATION;
        let s3 = self.s3(bucket.region);
        if configuration.rules.is_empty() {
            let call = s3.delete_bucket_lifecycle().bucket(bucket.name).expected_bucket_owner(self.owner());
            return call.send().await.called(call_names::S3_DELETE_BUCKET_LIFECYCLE).map(drop);
        }
        let rules = configuration.rules.iter().map(lifecycle_shapes::to_sdk).collect::<Result<_, _>>().called(CALL)?;
        s3.put_bucket_lifecycle_configuration()
            .bucket(bucket.name)
            .expected_bucket_owner(self.owner())
            .lifecycle_configuration(
                BucketLifecycleConfiguration::builder().set_rules(Some(rules)).build().called(CALL)?,
            )
            .set_transition_default_minimum_object_size(configuration.minimum_size.as_deref().map(Into::into))
            .send()
            .await
            .called(CALL)
            .map(drop)
    }
}
