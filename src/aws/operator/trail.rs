//! Reads CloudTrail's event history, and checks that a trail is logging management write events. Without such a trail,
//! EventBridge does not tell tagwright about calls such as CreateBucket.

use serde_json::{Value, json};

use crate::aws::Aws;
use crate::aws::client::{ApiCall, damaged};
use crate::calls::{CallResult, Page};
use crate::kinds::resources::catalogue::paths::{all, text};

impl Aws {
    /// Returns each trail's name, and whether the trail is logging management write events.
    pub async fn trails(&self) -> CallResult<Vec<(String, CallResult<bool>)>> {
        // Multi-region and organization trails that were created elsewhere appear in this region as shadow trails.
        let call = ApiCall::new("cloudtrail", "cloudtrail:DescribeTrails").with("includeShadowTrails", true);
        let reply = self.read_with_retries(call, &["trailList"]).await?;
        let mut trails = Vec::new();
        for trail in all(&reply, "trailList") {
            let name = text(trail, "Name").unwrap_or_default();
            trails.push((name.into(), self.logs_writes(text(trail, "TrailARN").unwrap_or(name)).await));
        }
        Ok(trails)
    }

    async fn logs_writes(&self, trail: &str) -> CallResult<bool> {
        let call = ApiCall::new("cloudtrail", "cloudtrail:GetTrailStatus").with("Name", trail);
        if self.read_with_retries(call, &["IsLogging"]).await?["IsLogging"] != true {
            return Ok(false);
        }
        let call = ApiCall::new("cloudtrail", "cloudtrail:GetEventSelectors").with("TrailName", trail);
        let selectors = self.read_with_retries(call, &["TrailARN|EventSelectors|AdvancedEventSelectors"]).await?;
        let basic = all(&selectors, "EventSelectors");
        let advanced = all(&selectors, "AdvancedEventSelectors");
        let says = |selector: &Value, field: &str, value: &str| {
            all(selector, "FieldSelectors")
                .iter()
                .any(|each| each["Field"] == field && each["Equals"] == json!([value]))
        };
        Ok(basic.is_empty() && advanced.is_empty()
            || basic.iter().any(|each| each["IncludeManagementEvents"] != false && each["ReadWriteType"] != "ReadOnly")
            || advanced.iter().any(|each| says(each, "eventCategory", "Management") && !says(each, "readOnly", "true")))
    }

    /// Returns one page of the events named `event_name` in CloudTrail's 90-day history, newest first. They may come
    /// from any service that has a call of that name.
    pub async fn recorded_calls(&self, event_name: &str, cursor: Option<String>) -> CallResult<Page<Value>> {
        const CALL: &str = "cloudtrail:LookupEvents";
        let named = json!([{"AttributeKey": "EventName", "AttributeValue": event_name}]);
        let call = ApiCall::new("cloudtrail", CALL).with("LookupAttributes", named).with("MaxResults", 50);
        let reply = self.read(call.with("NextToken", cursor), &["Events", "NextToken"]).await?;
        let record = |event| serde_json::from_str(text(event, "CloudTrailEvent")?).ok();
        let items =
            all(&reply, "Events").into_iter().map(record).collect::<Option<_>>().ok_or_else(|| damaged(CALL))?;
        Ok(Page { items, next: text(&reply, "NextToken").map(Into::into) })
    }
}
