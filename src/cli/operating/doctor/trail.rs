//! Checks that CloudTrail delivers the calls that bucket events are made from.

use aws_config::SdkConfig;
use aws_sdk_cloudtrail::Client;
use aws_sdk_cloudtrail::types::{AdvancedEventSelector, ReadWriteType};

use super::Finding;
use crate::aws::errors::Called;
use crate::calls::{CallResult, Deadline};

pub(super) async fn check(config: &SdkConfig) -> CallResult<Vec<Finding>> {
    let client = Client::new(config);
    // Shadow trails are this region's share of multi-region and organisation trails.
    let call = || async {
        client.describe_trails().include_shadow_trails(true).send().await.called("cloudtrail:DescribeTrails")
    };
    let (trails, mut doubt) = (Deadline::distant().retry(call).await?, None);
    for trail in trails.trail_list() {
        let name = trail.name().unwrap_or_default();
        match Deadline::distant().retry(|| logs_writes(&client, trail.trail_arn().unwrap_or(name))).await {
            Ok(true) => return Ok(vec![Finding::ok(format!("the trail {name} is logging management writes"))]),
            Ok(false) => {}
            Err(error) => doubt = Some(format!("the trail {name} cannot be inspected from here ({error})")),
        }
    }
    Ok(vec![match doubt {
        Some(doubt) => Finding::warning(doubt, "ask its owner whether it logs management write events"),
        None => Finding::failed(
            "no trail is logging management writes here, so new buckets raise no event",
            "start one with `aws cloudtrail start-logging`, or deploy with CreateTrail=true",
        ),
    }])
}

async fn logs_writes(client: &Client, trail: &str) -> CallResult<bool> {
    if client.get_trail_status().name(trail).send().await.called("cloudtrail:GetTrailStatus")?.is_logging != Some(true)
    {
        return Ok(false);
    }
    let selectors =
        client.get_event_selectors().trail_name(trail).send().await.called("cloudtrail:GetEventSelectors")?;
    let (basic, advanced) = (selectors.event_selectors(), selectors.advanced_event_selectors());
    let says = |selector: &AdvancedEventSelector, field: &str, value: &str| {
        selector.field_selectors().iter().any(|each| each.field() == field && each.equals() == [value])
    };
    Ok(basic.is_empty() && advanced.is_empty()
        || basic.iter().any(|each| {
            each.include_management_events != Some(false) && each.read_write_type != Some(ReadWriteType::ReadOnly)
        })
        || advanced.iter().any(|each| says(each, "eventCategory", "Management") && !says(each, "readOnly", "true")))
}
