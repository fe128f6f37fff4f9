//! Finds a service's endpoint: the URL that the user configured, or else AWS's standard host.

use aws_config::SdkConfig;
use aws_types::service_config::ServiceConfigKey;

use crate::kinds::resources::catalogue::Service;
use crate::model::Place;

#[derive(Debug, PartialEq)]
pub struct Endpoint {
    pub url: String,
    /// The region to sign requests for. For a global service, this is one fixed region, wherever the caller is.
    pub signing_region: String,
}

/// Returns the service's endpoint for `place`. `host_prefix`, such as `api.`, is put before AWS's standard host name.
/// The prefix is not added to a URL that the user configured.
pub fn of(service: &Service, host_prefix: &str, config: &SdkConfig, place: &Place) -> Result<Endpoint, &'static str> {
    let fips = config.use_fips() == Some(true);
    let dual_stack = config.use_dual_stack() == Some(true);
    let standard = standard_host(service, place, fips, dual_stack);
    let (host, signing_region) = standard.split_once(' ').unwrap_or((&standard, &place.region));
    let url = match custom_url(service, config) {
        // The SDK's own clients reject this combination too.
        Some(_) if fips || dual_stack => {
            return Err("an endpoint URL cannot be combined with AWS_USE_FIPS_ENDPOINT or AWS_USE_DUALSTACK_ENDPOINT");
        }
        Some(url) => url,
        None if host.is_empty() => {
            return Err("the service has no such endpoint; unset AWS_USE_FIPS_ENDPOINT or AWS_USE_DUALSTACK_ENDPOINT");
        }
        None => format!("https://{host_prefix}{host}"),
    };
    Ok(Endpoint { url, signing_region: signing_region.into() })
}

/// Returns the custom endpoint from `AWS_ENDPOINT_URL_<SERVICE>`, `AWS_ENDPOINT_URL` or the AWS profile, if one is set.
fn custom_url(service: &Service, config: &SdkConfig) -> Option<String> {
    let key = ServiceConfigKey::builder().service_id(service.id).env("AWS_ENDPOINT_URL").profile("endpoint_url");
    let own = config.service_config().zip(key.build().ok()).and_then(|(settings, key)| settings.load_config(key));
    own.or_else(|| config.endpoint_url().map(Into::into))
}

/// Returns AWS's host name for the service, or an empty string if there is no such endpoint. If requests must be signed
/// for a fixed region, the host name is followed by a space and that region.
fn standard_host(service: &Service, place: &Place, fips: bool, dual_stack: bool) -> String {
    let partition = place.whole_partition();
    let unusual = service.unusual_hosts.get(place.region.as_str()).or(service.unusual_hosts.get(partition.name));
    if let Some(host) = unusual.and_then(|hosts| hosts[usize::from(fips) + 2 * usize::from(dual_stack)]) {
        return host.replace("{region}", &place.region);
    }
    let mark = if fips { "-fips" } else { "" };
    let suffix = if dual_stack { partition.dual_stack_suffix } else { partition.suffix };
    format!("{}{mark}.{}.{suffix}", service.host, place.region)
}

#[cfg(test)]
mod tests {
    use aws_config::SdkConfig;

    use crate::kinds::resources::catalogue::{Service, Type};
    use crate::model::Place;

    fn url(kind: &str, region: &str, config: &SdkConfig) -> Result<String, &'static str> {
        let call = &Type::named(kind).unwrap().details().ways[0].list.call;
        let place = Place::new("111122223333", region);
        super::of(Service::named(call.service), call.host_prefix, config, &place).map(|endpoint| endpoint.url)
    }

    /// The expected hosts come from botocore's endpoint rules.
    #[test]
    fn each_partition_and_variant_has_its_host() {
        for (kind, region, fips, dual_stack, host) in [
            ("ec2:vpc", "eu-west-1", false, false, "ec2.eu-west-1.amazonaws.com"),
            ("ec2:vpc", "cn-north-1", false, false, "ec2.cn-north-1.amazonaws.com.cn"),
            ("ec2:vpc", "eusc-de-east-1", false, false, "ec2.eusc-de-east-1.amazonaws.eu"),
            ("ec2:vpc", "us-east-2", true, false, "ec2-fips.us-east-2.amazonaws.com"),
            ("ec2:vpc", "us-gov-west-1", true, false, "ec2.us-gov-west-1.amazonaws.com"),
            ("ec2:vpc", "us-gov-west-1", true, true, "ec2-fips.us-gov-west-1.api.aws"),
            ("eks:cluster", "us-east-2", true, false, "fips.eks.us-east-2.amazonaws.com"),
            ("ecr:repository", "us-east-2", true, true, "ecr-fips.us-east-2.api.aws"),
            ("airflow:environment", "us-east-2", false, false, "api.airflow.us-east-2.amazonaws.com"),
            ("globalaccelerator:accelerator", "us-east-1", false, false, "globalaccelerator.us-west-2.amazonaws.com"),
            ("route53:hostedzone", "us-east-1", false, false, "route53.amazonaws.com"),
            ("route53:hostedzone", "us-east-1", true, true, "route53-fips.global.api.aws"),
            ("route53:hostedzone", "us-gov-west-1", true, false, "route53.us-gov.amazonaws.com"),
            ("cloudfront:distribution", "cn-north-1", false, false, "cloudfront.cn-northwest-1.amazonaws.com.cn"),
        ] {
            let config = SdkConfig::builder().use_fips(fips).use_dual_stack(dual_stack).build();
            assert_eq!(url(kind, region, &config), Ok(format!("https://{host}")));
        }
    }

    #[test]
    fn organizations_is_in_its_partitions_home() {
        for (region, host) in
            [("eu-west-1", "us-east-1.amazonaws.com"), ("cn-north-1", "cn-northwest-1.amazonaws.com.cn")]
        {
            let place = Place::new("111122223333", region);
            let found = super::of(Service::named("organizations"), "", &SdkConfig::builder().build(), &place).unwrap();
            assert_eq!(found.url, format!("https://organizations.{host}"));
            assert!(host.starts_with(&found.signing_region));
        }
    }

    #[test]
    fn a_named_address_is_never_taken_for_a_fips_one() {
        let named = || SdkConfig::builder().endpoint_url("http://127.0.0.1:1");
        assert_eq!(url("sns", "us-east-2", &named().build()), Ok("http://127.0.0.1:1".into()));
        assert!(url("sns", "us-east-2", &named().use_fips(true).build()).is_err());
    }
}
