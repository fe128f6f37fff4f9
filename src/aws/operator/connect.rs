//! Finds the user's AWS credentials and region, in the same way as the AWS CLI.

use aws_config::Region;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider};
use aws_config::provider_config::ProviderConfig;

use crate::aws::errors::NO_CREDENTIALS;
use crate::aws::{Aws, caller, http, loader, region_variable};
use crate::calls::{CallError, Deadline, Fault};
use crate::engine::settings::variable;

pub async fn connect(profile: Option<&str>, region: Option<&str>, stack: &str) -> Result<Aws, String> {
    let mut loader = loader();
    let region = region.map(String::from);
    if let Some(profile) = profile {
        // As in the AWS CLI, `--profile` takes precedence over credentials in environment variables.
        let context = ProviderConfig::without_region().with_http_client(http::client());
        let in_profile = ProfileFileRegionProvider::builder().configure(&context).profile_name(profile).build();
        let named = region.clone().or_else(region_variable).map(Region::new);
        let region = RegionProviderChain::first_try(named).or_else(in_profile).region().await;
        let keys = ProfileFileCredentialsProvider::builder().configure(&context.with_region(region));
        loader = loader.profile_name(profile).credentials_provider(keys.profile_name(profile).build());
    }
    if let Some(region) = region {
        loader = loader.region(Region::new(region));
    }
    let config = loader.load().await;
    if config.region().is_none() {
        return Err("no region is set; pass --region, set AWS_REGION, or give the profile a region".into());
    }
    let profile = profile.map(String::from).or_else(|| variable("AWS_PROFILE"));
    let caller = caller(&config, Deadline::distant()).await.map_err(|error| explained(error, profile))?;
    let mut aws = Aws::new(config, &caller)?;
    aws.silence.gives_up = true;
    aws.stack = Some(stack.into());
    Ok(aws)
}

/// Adds advice on credentials to an error from GetCallerIdentity. That is the first call, so missing or expired
/// credentials show up there.
fn explained(error: CallError, profile: Option<String>) -> String {
    let cause = match error.fault {
        Fault::Denied if error.cause == NO_CREDENTIALS => error.cause,
        Fault::Denied => format!("the AWS credentials cannot be used ({})", error.cause),
        _ => return error.to_string(),
    };
    match profile {
        Some(name) => {
            format!("{cause}; check that the profile {name} exists, or run `aws sso login` or `aws login` for it")
        }
        None => format!("{cause}; pass --profile, run `aws sso login` or `aws login`, or try --demo"),
    }
}
