//! Whether CloudTrail delivers the calls that events are made from.

use aws_sdk_cloudtrail::Client;
use aws_sdk_cloudtrail::types::{AdvancedEventSelector, ReadWriteType};

use super::patiently;
use crate::aws::Aws;
use crate::aws::errors::Called;
use crate::calls::{CallResult, Deadline};

impl Aws {
    /// Each trail's name, and whether it is logging management writes.
    pub async fn trails(&self) -> CallResult<Vec<(String, CallResult<bool>)>> {
        let (client, mut trails) = (Client::new(&self.config), Vec::new());
        // Shadow trails are this region's share of multi-region and organisation trails.
        let call = || client.describe_trails().include_shadow_trails(true).send();
        for trail in patiently("cloudtrail:DescribeTrails", call).await?.trail_list() {
            let name = trail.name().unwrap_or_default();
            let logs = Deadline::distant().retry(|| logs_writes(&client, trail.trail_arn().unwrap_or(name))).await;
            trails.push((name.into(), logs));
        }
        Ok(trails)
    }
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
