//! Finds a service's endpoint URL: the one that the user configured, or else AWS's standard endpoint.

use aws_config::SdkConfig;
use aws_types::service_config::ServiceConfigKey;

use crate::kinds::resources::catalogue::wire::Service;
use crate::model::Place;

/// In GovCloud, the standard endpoint of these services is already FIPS, and there is no separate `-fips` host.
#[rustfmt::skip]
const ALWAYS_FIPS_IN_GOVCLOUD: &[&str] = &[
    "cloudformation", "cloudtrail", "dynamodb", "ec2", "eks", "elasticache", "elasticloadbalancing", "elasticmapreduce",
    "events", "kafka", "kinesis", "logs", "monitoring", "rds", "redshift", "sns", "sqs", "states",
];

pub struct Partition {
    pub suffix: &'static str,
    dual_stack_suffix: &'static str,
    /// The region that requests to the partition's global services are signed for.
    home: &'static str,
}

impl Partition {
    pub fn of(place: &Place) -> Self {
        let (suffix, dual_stack_suffix, home) = match place.partition() {
            "aws-cn" => ("amazonaws.com.cn", "api.amazonwebservices.com.cn", "cn-northwest-1"),
            "aws-us-gov" => ("amazonaws.com", "api.aws", "us-gov-west-1"),
            "aws-iso" => ("c2s.ic.gov", "api.aws.ic.gov", "us-iso-east-1"),
            "aws-iso-b" => ("sc2s.sgov.gov", "api.aws.scloud", "us-isob-east-1"),
            "aws-iso-e" => ("cloud.adc-e.uk", "api.cloud-aws.adc-e.uk", "eu-isoe-west-1"),
            "aws-iso-f" => ("csp.hci.ic.gov", "api.aws.hci.ic.gov", "us-isof-south-1"),
            "aws-eusc" => ("amazonaws.eu", "api.amazonwebservices.eu", "eusc-de-east-1"),
            _ => ("amazonaws.com", "api.aws", "us-east-1"),
        };
        Self { suffix, dual_stack_suffix, home }
    }
}

#[derive(Clone, Copy)]
struct Variant {
    fips: bool,
    dual_stack: bool,
}

pub fn signing_region<'a>(service: &Service, place: &'a Place) -> &'a str {
    if service.is_global { Partition::of(place).home } else { &place.region }
}

pub fn url(service: &Service, config: &SdkConfig, place: &Place) -> Result<String, &'static str> {
    let variant = Variant { fips: config.use_fips() == Some(true), dual_stack: config.use_dual_stack() == Some(true) };
    match custom_url(service, config) {
        // The SDK's own clients reject this combination too.
        Some(_) if variant.fips || variant.dual_stack => {
            Err("an endpoint URL cannot be combined with AWS_USE_FIPS_ENDPOINT or AWS_USE_DUALSTACK_ENDPOINT")
        }
        Some(url) => Ok(url),
        None if service.is_global => Ok(format!("https://{}", global_host(service.host, place, variant))),
        None => Ok(format!("https://{}", regional_host(service.host, place, variant))),
    }
}

/// Returns the custom endpoint from `AWS_ENDPOINT_URL_<SERVICE>`, `AWS_ENDPOINT_URL` or the AWS profile, if one is set.
fn custom_url(service: &Service, config: &SdkConfig) -> Option<String> {
    let key = ServiceConfigKey::builder().service_id(service.id).env("AWS_ENDPOINT_URL").profile("endpoint_url");
    let own = config.service_config().zip(key.build().ok()).and_then(|(settings, key)| settings.load_config(key));
    own.or_else(|| config.endpoint_url().map(Into::into))
}

fn regional_host(name: &str, place: &Place, Variant { fips, dual_stack }: Variant) -> String {
    let partition = Partition::of(place);
    let in_govcloud = place.partition() == "aws-us-gov";
    let is_always_fips = if dual_stack {
        ["events", "kafka", "monitoring"].contains(&name)
    } else {
        ALWAYS_FIPS_IN_GOVCLOUD.contains(&name)
    };
    let fips = fips && !(in_govcloud && is_always_fips) || in_govcloud && dual_stack && name == "states";
    // In these three partitions, several services have irregular host names, such as `fips.eks` instead of `eks-fips`.
    // The newer partitions mostly use the standard form.
    let has_irregular_hosts = ["aws", "aws-us-gov", "aws-cn"].contains(&place.partition());
    let label = match (name, fips, dual_stack) {
        ("api.ecr", _, true) => "ecr",
        ("kafka", false, true) if place.partition() == "aws-eusc" => "kafka-api",
        _ if !has_irregular_hosts => name,
        ("eks", true, false) => "fips.eks",
        ("api.sagemaker", true, false) => "api-fips.sagemaker",
        ("es", false, true) => "aos",
        ("elasticfilesystem", _, true) => "efs",
        ("kafka", _, true) => "kafka-api",
        _ => name,
    };
    let mark = if fips && !label.contains("fips") { "-fips" } else { "" };
    let is_always_dual_stack = has_irregular_hosts && name == "secretsmanager";
    let suffix = if dual_stack && !is_always_dual_stack { partition.dual_stack_suffix } else { partition.suffix };
    format!("{label}{mark}.{}.{suffix}", place.region)
}

fn global_host(name: &str, place: &Place, Variant { fips, dual_stack }: Variant) -> String {
    let partition = Partition::of(place);
    let suffix = if dual_stack { partition.dual_stack_suffix } else { partition.suffix };
    let mark = if fips { "-fips" } else { "" };
    match (name, place.partition(), dual_stack) {
        ("organizations", "aws-us-gov", false) => format!("{name}.{}.{suffix}", partition.home),
        ("organizations", ..) => format!("{name}{mark}.{}.{suffix}", partition.home),
        ("route53", "aws-us-gov", _) => format!("route53.us-gov.{suffix}"),
        ("cloudfront", "aws-cn", false) => format!("cloudfront{mark}.{}.{suffix}", partition.home),
        (_, "aws", true) | ("route53", "aws-cn" | "aws-eusc", true) => format!("{name}{mark}.global.{suffix}"),
        _ => format!("{name}{mark}.{suffix}"),
    }
}

#[cfg(test)]
mod tests {
    use aws_config::SdkConfig;

    use crate::kinds::resources::catalogue::Type;
    use crate::kinds::resources::catalogue::wire::Service;
    use crate::model::Place;

    fn url(kind: &str, region: &str, config: &SdkConfig) -> Result<String, &'static str> {
        let service = Type::named(kind).unwrap().ways().next().unwrap().list.call.service;
        super::url(service, config, &Place::new("111122223333", region))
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
            let service = Service { is_global: true, ..Service::rest("Organizations", "organizations") };
            let url = super::url(&service, &SdkConfig::builder().build(), &Place::new("111122223333", region));
            assert_eq!(url, Ok(format!("https://organizations.{host}")));
        }
    }

    #[test]
    fn a_named_address_is_never_taken_for_a_fips_one() {
        let named = || SdkConfig::builder().endpoint_url("http://127.0.0.1:1");
        assert_eq!(url("sns", "us-east-2", &named().build()), Ok("http://127.0.0.1:1".into()));
        assert!(url("sns", "us-east-2", &named().use_fips(true).build()).is_err());
    }
}
