//! The benchmark's baseline. This function makes the same calls that tagwright makes for a new bucket, with the same
//! SDK and TLS library, but has no other logic.

use aws_config::environment::EnvironmentVariableCredentialsProvider;
use aws_sdk_s3::types::{
    AbortIncompleteMultipartUpload, BucketLifecycleConfiguration, ExpirationStatus, LifecycleRule, LifecycleRuleFilter,
};
use aws_sdk_s3control::config::endpoint::{DefaultResolver, EndpointFuture, Params, ResolveEndpoint};
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use lambda_runtime::{Error, LambdaEvent, service_fn};
use serde_json::Value;

/// S3 Control normally puts the account ID in front of the host name. This resolver uses the local endpoint's URL as
/// is.
#[derive(Debug, Default)]
struct Local(DefaultResolver);

impl ResolveEndpoint for Local {
    fn resolve_endpoint<'a>(&'a self, params: &'a Params) -> EndpointFuture<'a> {
        let url = params.endpoint().unwrap_or_default().to_owned();
        EndpointFuture::new(async move { Ok(self.0.resolve_endpoint(params).await?.into_builder().url(url).build()) })
    }
}

// Use the same allocator as tagwright's Lambda function, so that the measurements are comparable.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let builder = aws_smithy_http_client::Builder::new();
    let secure = std::env::var("AWS_ENDPOINT_URL")?.starts_with("https");
    let http = if secure {
        builder.tls_provider(Provider::Rustls(CryptoMode::Ring)).build_https()
    } else {
        builder.build_http()
    };
    let config = aws_config::defaults(aws_config::BehaviorVersion::latest())
        .http_client(http)
        .credentials_provider(EnvironmentVariableCredentialsProvider::new())
        .load()
        .await;
    aws_sdk_ssm::Client::new(&config).get_parameter().name("/tagwright/rules").send().await?;
    let s3 = &aws_sdk_s3::Client::new(&config);
    let control = aws_sdk_s3control::config::Builder::from(&config).endpoint_resolver(Local::default());
    let control = &aws_sdk_s3control::Client::from_conf(control.build());

    lambda_runtime::run(service_fn(move |event: LambdaEvent<Value>| async move {
        let text = |path| event.payload.pointer(path).and_then(Value::as_str).unwrap_or_default();
        let bucket = text("/detail/requestParameters/bucketName");
        let account = text("/account");
        let arn = format!("arn:aws:s3:::{bucket}");
        let (tags, _no_lifecycle) = tokio::join!(
            control.list_tags_for_resource().account_id(account).resource_arn(&arn).send(),
            s3.get_bucket_lifecycle_configuration().bucket(bucket).expected_bucket_owner(account).send(),
        );
        tags?;
        let creator = text("/detail/userIdentity/arn").rsplit('/').next().unwrap_or_default();
        let mut tagging = control.tag_resource().account_id(account).resource_arn(&arn);
        for (key, value) in [("Env", "prod"), ("Team", "maps"), ("DataClass", "logs"), ("Owner", creator)] {
            tagging = tagging.tags(aws_sdk_s3control::types::Tag::builder().key(key).value(value).build()?);
        }
        let rule = LifecycleRule::builder()
            .id("abort")
            .status(ExpirationStatus::Enabled)
            .filter(LifecycleRuleFilter::builder().build())
            .abort_incomplete_multipart_upload(
                AbortIncompleteMultipartUpload::builder().days_after_initiation(7).build(),
            );
        let document = BucketLifecycleConfiguration::builder().rules(rule.build()?).build()?;
        let put = s3.put_bucket_lifecycle_configuration().bucket(bucket).expected_bucket_owner(account);
        let (tagged, put) = tokio::join!(tagging.send(), put.lifecycle_configuration(document).send());
        tagged?;
        put?;
        Ok::<_, Error>(Value::Null)
    }))
    .await
}
