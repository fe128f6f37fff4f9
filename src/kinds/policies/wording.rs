//! Formats a DLM policy as readable text for plans and reports.

use serde_json::{Value, json};

use super::AMIS;
use super::model::{Definition, Retention, Schedule};
use crate::document::emit::flow;
use crate::model::Setting;

impl Setting for Definition {
    fn json(&self) -> Value {
        json!(self)
    }

    fn lines(&self) -> Vec<String> {
        let details = self.policy_details.meaning();
        let product = if details.policy_type() == AMIS { "AMIs" } else { "snapshots" };
        let place = details.resource_locations.iter().map(|place| format!(" in {place}")).collect::<String>();
        let state = flow(&json!(self.state)).to_lowercase();
        let source = details.resource_types.concat().to_lowercase();
        let mut lines = vec![
            format!("{state}: {product} of each {source}{place}"),
            format!("description {}", self.description),
            format!("role {}", self.execution_role_arn),
        ];
        lines.extend(details.target_tags.iter().map(|tag| format!("target {tag}")));
        lines.extend(details.parameters.map(|parameters| format!("parameters {}", flow(&json!(parameters)))));
        lines.extend(details.schedules.into_iter().flat_map(schedule));
        lines
    }
}

fn schedule(mut schedule: Schedule) -> Vec<String> {
    let mut create = schedule.create_rule.take().unwrap_or_default();
    let every = format!("every {} hours", create.interval.take().unwrap_or_default());
    let times: String = create.times.drain(..).map(|time| format!(" from {time} UTC")).collect();
    let frequency = create.cron_expression.take().unwrap_or(every + &times);
    let keep = match schedule.retain_rule.take().unwrap_or_default() {
        Retention { interval: Some(interval), interval_unit: Some(unit), .. } => {
            format!("for {interval} {}", unit.to_lowercase())
        }
        Retention { count, .. } => count.unwrap_or_default().to_string(),
    };
    let name = std::mem::take(&mut schedule.name);
    let mut lines = vec![format!("schedule {name}: {frequency}, keep {keep}")];
    lines.extend(schedule.tags_to_add.drain(..).map(|tag| format!("schedule {name}: add the tag {tag}")));
    // Print all remaining fields under their DLM API names, so that every change shows up in a plan.
    for rest in [json!(create), json!(schedule)] {
        let fields =
            rest.as_object().into_iter().flatten().filter(|(key, _)| !matches!(key.as_str(), "Name" | "IntervalUnit"));
        lines.extend(fields.map(|(key, value)| format!("schedule {name}: {key} {}", flow(value))));
    }
    lines
}
