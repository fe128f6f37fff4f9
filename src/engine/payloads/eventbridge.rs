//! Events from the bus. Several shapes have never been seen for real, so ids are looked for tolerantly.

use aws_lambda_events::eventbridge::EventBridgeEvent;
use serde::Deserialize;
use serde_json::Value;

use super::creator::{creator, session_name};
use super::{
    Arn, Cause, DIRECTORY_BUCKET, EC2_INSTANCE, PayloadError, Request, is_bucket_name, is_directory_bucket, is_ec2_id,
    is_region,
};
use crate::engine::{Place, Settings};
use crate::kinds::buckets::{BucketTarget, Creation};
use crate::kinds::nodes::NodeId;
use crate::model::report::{Kind, Outcome};

const CLOUDTRAIL: &str = "AWS API Call via CloudTrail";

/// The request, or the reason to skip the event.
type Reading = Result<Request, String>;

pub fn request(payload: &Value, place: &Place, settings: &Settings) -> Result<Request, PayloadError> {
    let event = EventBridgeEvent::<Option<Value>>::deserialize(payload).map_err(|error| {
        let mend = "an event needs `source` and `detail-type`, and `time` is in RFC 3339";
        PayloadError::new(None, format!("it is not a well-formed EventBridge event ({error})"), mend)
    })?;
    let detail = event.detail.as_ref().unwrap_or(&Value::Null);
    let reader = Reader { event: &event, detail, whole: payload, place, settings };
    let request = reader.read().unwrap_or_else(|reason| {
        let name = reader.text("/eventName").unwrap_or(&event.detail_type);
        Request {
            skipped: vec![Outcome::skipped(Kind::Event, format!("{name:.200}"), format!("{reason:.1000}"))],
            ..Request::default()
        }
    });
    Ok(Request { trigger: event.id.clone(), ..request })
}

struct Reader<'a> {
    event: &'a EventBridgeEvent<Option<Value>>,
    detail: &'a Value,
    whole: &'a Value,
    place: &'a Place,
    settings: &'a Settings,
}

impl Reader<'_> {
    fn text(&self, path: &str) -> Option<&str> {
        self.detail.pointer(path)?.as_str()
    }

    fn read(&self) -> Reading {
        let event = self.event;
        if let Some(account) = event.account.as_ref().filter(|account| **account != self.place.account_id) {
            return Err(format!("it is from account {account}, and this is account {}", self.place.account_id));
        }
        // A bucket is reached in its own region. Everything else here is regional.
        if let Some(region) = event.region.as_ref().filter(|region| **region != self.place.region)
            && matches!(&*event.source, "aws.ssm" | "aws.dlm")
        {
            return Err(format!("it is from {region}, and this is {}", self.place.region));
        }
        let caused = |cause| Request { cause, ..Request::default() };
        match (&*event.source, &*event.detail_type) {
            (_, CLOUDTRAIL) => self.api_call(),
            ("aws.ssm", "SSM Managed Instance Registration") => self.registration(),
            ("aws.ssm", "Parameter Store Change")
                if self.text("/name").is_some_and(|name| self.settings.is_rules_name(name)) =>
            {
                Ok(caused(Cause::TableChange).sweep())
            }
            ("aws.ssm", "Parameter Store Change") => {
                Err(format!("the parameter is not {}", self.settings.rules_name()))
            }
            ("aws.events" | "aws.scheduler", "Scheduled Event") => Ok(caused(Cause::Schedule).sweep()),
            ("aws.dlm", "DLM Policy State Change") => Ok(Request { policies: true, ..caused(Cause::Drift) }),
            _ => Err("tagwright has nothing to do for this kind of event".into()),
        }
    }

    fn api_call(&self) -> Reading {
        if let Some(code) = self.text("/errorCode") {
            return Err(format!("the call failed with {code}"));
        }
        match (&*self.event.source, self.text("/eventName").unwrap_or_default()) {
            ("aws.s3express", _) => Err(DIRECTORY_BUCKET.into()),
            ("aws.s3", "CreateBucket") => {
                let time = self.text("/eventTime").and_then(|time| time.parse().ok()).or(self.event.time);
                let creation = Creation { creator: creator(&self.detail["userIdentity"]).map(Into::into), time };
                let bucket = BucketTarget { creation: Some(creation), ..self.bucket()? };
                Ok(Request { cause: Cause::Creation, buckets: vec![bucket], ..Request::default() })
            }
            (
                "aws.s3",
                "PutBucketTagging"
                | "DeleteBucketTagging"
                | "TagResource"
                | "UntagResource"
                | "PutBucketLifecycle"
                | "PutBucketLifecycleConfiguration"
                | "DeleteBucketLifecycle",
            ) => Ok(Request { buckets: vec![self.bucket()?], ..self.drift()? }),
            ("aws.ssm", "RegisterManagedInstance") => self.registration(),
            ("aws.ssm", "AddTagsToResource" | "RemoveTagsFromResource") => {
                let managed = self.text("/requestParameters/resourceType").is_none_or(|kind| kind == "ManagedInstance");
                let node = match self.text("/requestParameters/resourceId") {
                    Some(id) => node_in(id),
                    None => strings(self.detail).find_map(node_in),
                };
                Ok(Request {
                    nodes: vec![node.filter(|_| managed).ok_or("the tags are not a hybrid node's")?],
                    ..self.drift()?
                })
            }
            _ => Err("tagwright has nothing to do after this call".into()),
        }
    }

    /// Lambda names its session after the function. Following up our own writes would only double the work.
    fn drift(&self) -> Reading {
        match (session_name(&self.detail["userIdentity"]), &self.settings.function_name) {
            (Some(session), Some(function)) if session == function => Err("this function made the change".into()),
            _ => Ok(Request { cause: Cause::Drift, ..Request::default() }),
        }
    }

    fn bucket(&self) -> Result<BucketTarget, String> {
        // CloudTrail drops `requestParameters` when they are large, as a lifecycle document can be.
        let named = ["/requestParameters/resource", "/requestParameters/resourceArn"].map(|path| self.text(path));
        let arns = strings(&self.detail["resources"]).chain(named.into_iter().flatten());
        let mut arns = arns.chain(strings(&self.whole["resources"]));
        let name = self.text("/requestParameters/bucketName").or_else(|| arns.find_map(Arn::bucket));
        let name = name.filter(|name| is_bucket_name(name)).ok_or("it names no bucket")?;
        if is_directory_bucket(name) {
            return Err(DIRECTORY_BUCKET.into());
        }
        let constraint = self.text("/requestParameters/CreateBucketConfiguration/LocationConstraint");
        let regions = [
            constraint.map(|name| if name == "EU" { "eu-west-1" } else { name }),
            self.text("/awsRegion"),
            self.event.region.as_deref(),
        ];
        let region = regions.into_iter().flatten().find(|region| is_region(region));
        Ok(BucketTarget { name: name.into(), region: region.map(Into::into), creation: None })
    }

    fn registration(&self) -> Reading {
        let likely = [self.text("/instance-id"), self.text("/responseElements/instanceId")].into_iter().flatten();
        let candidates = || likely.clone().chain(strings(&self.whole["resources"])).chain(strings(self.whole));
        let request = Request { cause: Cause::Creation, ..Request::default() };
        if let Some(node) = candidates().find_map(node_in) {
            return Ok(Request { nodes: vec![node], ..request });
        }
        if candidates().flat_map(words).any(is_ec2_id) {
            return Err(EC2_INSTANCE.into());
        }
        let fields = serde_json::json!({"event": crate::log::abridged(self.whole)});
        crate::log::line(tracing::Level::WARN, "a registration event names no node, so all nodes are swept", fields);
        Ok(Request { sweep_nodes: true, ..request })
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-')
}

fn node_in(text: &str) -> Option<NodeId> {
    words(text).find_map(NodeId::parse)
}

fn strings(value: &Value) -> Box<dyn Iterator<Item = &str> + '_> {
    match value {
        Value::Array(items) => Box::new(items.iter().flat_map(strings)),
        Value::Object(entries) => Box::new(entries.values().flat_map(strings)),
        other => Box::new(other.as_str().into_iter()),
    }
}
