//! The engine's settings, which come from environment variables.

use chrono::TimeDelta;

use crate::document::quoted;
use crate::model::{Arn, Owner, Place};
use crate::reconcile::DEFAULT_DAYS;

/// The template's default for `SettleSeconds`.
const DEFAULT_SETTLE_SECONDS: u16 = 180;
/// How late CloudTrail and EventBridge may deliver a creation event.
const EVENT_LATENESS: TimeDelta = TimeDelta::minutes(10);

#[derive(Clone, Debug)]
pub struct Settings {
    /// The name or ARN of the SSM parameter that holds the rules table.
    pub rules_parameter: String,
    pub owner: Owner,
    pub dry_run: bool,
    /// True to use the built-in demo account and table instead of AWS.
    pub demo: bool,
    /// The Lambda function's name. None outside Lambda.
    pub function_name: Option<String>,
    /// The name of the DynamoDB table that holds the journal.
    pub journal_table: Option<String>,
    pub journal_days: u32,
    /// The name of the role to assume in other accounts.
    pub member_role: String,
    /// Tag keys that are never written or removed.
    pub denied_tag_keys: Vec<String>,
    /// True if API Gateway APIs may be tagged. The permission to tag an API also allows editing it, so the function has
    /// that permission only if the stack is deployed with `TagApis=true`.
    pub may_tag_apis: bool,
    /// See `Terms::creation_window`.
    pub creation_window: Option<TimeDelta>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            rules_parameter: "/tagwright/rules".into(),
            owner: Owner::default(),
            dry_run: false,
            demo: false,
            function_name: None,
            journal_table: None,
            journal_days: DEFAULT_DAYS,
            member_role: "tagwright-member".into(),
            denied_tag_keys: Vec::new(),
            may_tag_apis: true,
            creation_window: None,
        }
    }
}

/// Reads an environment variable. An empty value counts as unset, because a CloudFormation template cannot easily leave
/// a variable out.
pub fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

/// Reads a boolean variable. An unknown value is an error, so that a misspelled `true` cannot turn off a dry run.
fn switch(name: &str) -> Result<bool, String> {
    match variable(name).map(|value| value.to_ascii_lowercase()).as_deref() {
        None | Some("false" | "0") => Ok(false),
        Some("true" | "1") => Ok(true),
        Some(other) => Err(format!("{name} cannot be {}; set it to true or false", quoted(other))),
    }
}

fn days(name: &str) -> Result<u32, String> {
    let Some(text) = variable(name) else { return Ok(DEFAULT_DAYS) };
    let days = text.parse().ok().filter(|days| (1..=3653).contains(days));
    days.ok_or_else(|| format!("{name} cannot be {}; set it to a number of days from 1 to 3653", quoted(&text)))
}

fn settle_time() -> Result<TimeDelta, String> {
    const NAME: &str = "TAGWRIGHT_SETTLE_SECONDS";
    let invalid = |text: &str| format!("{NAME} cannot be {}; set it to a number of seconds", quoted(text));
    let seconds = variable(NAME).map_or(Ok(DEFAULT_SETTLE_SECONDS), |text| text.parse().map_err(|_| invalid(&text)))?;
    Ok(TimeDelta::seconds(seconds.into()))
}

/// Splits at commas and trims, as CloudFormation does with a list parameter.
pub fn key_list(text: &str) -> Vec<String> {
    text.split(',').map(str::trim).filter(|key| !key.is_empty()).map(Into::into).collect()
}

/// The name of the journal's DynamoDB table. `sam local` cannot resolve that name and passes the template's logical id
/// instead, which is treated as no journal.
fn journal_table() -> Option<String> {
    variable("TAGWRIGHT_JOURNAL_TABLE").filter(|name| variable("AWS_SAM_LOCAL").is_none() || name != "JournalTable")
}

pub fn role_name(text: &str) -> Result<String, &'static str> {
    let is_legal = |c: char| c.is_ascii_alphanumeric() || "+=,.@_-".contains(c);
    let is_a_name = text.len() <= 512 && text.split('/').all(|part| !part.is_empty() && part.chars().all(is_legal));
    is_a_name.then(|| text.into()).ok_or("use the role's name, with its path if it has one, and not its ARN")
}

impl Settings {
    pub fn from_environment() -> Result<Self, String> {
        let owner =
            variable("TAGWRIGHT_OWNER").map(|name| name.parse().map_err(|error| format!("TAGWRIGHT_OWNER: {error}")));
        let member_role = variable("TAGWRIGHT_MEMBER_ROLE")
            .map(|name| role_name(&name).map_err(|fix| format!("TAGWRIGHT_MEMBER_ROLE: {fix}")));
        Ok(Self {
            member_role: member_role.transpose()?.unwrap_or(Self::default().member_role),
            rules_parameter: variable("TAGWRIGHT_RULES_PARAMETER").unwrap_or(Self::default().rules_parameter),
            owner: owner.transpose()?.unwrap_or_default(),
            dry_run: switch("TAGWRIGHT_DRY_RUN")?,
            demo: switch("TAGWRIGHT_DEMO")?,
            function_name: variable("AWS_LAMBDA_FUNCTION_NAME"),
            journal_table: journal_table(),
            journal_days: days("TAGWRIGHT_JOURNAL_DAYS")?,
            denied_tag_keys: key_list(&variable("TAGWRIGHT_DENIED_TAG_KEYS").unwrap_or_default()),
            may_tag_apis: true,
            creation_window: None,
        })
    }

    /// The settings for the Lambda function. The CLI may always tag API Gateway's APIs, but the function may do so only
    /// if the stack gave its role that permission.
    pub fn for_the_function() -> Result<Self, String> {
        let creation_window = Some(settle_time()? + EVENT_LATENESS);
        Ok(Self { may_tag_apis: switch("TAGWRIGHT_TAG_APIS")?, creation_window, ..Self::from_environment()? })
    }

    /// True if the table's SSM parameter is in `place`. Only an ARN says where a parameter is, so a plain name always
    /// gives true.
    pub fn rules_are_in(&self, place: &Place) -> bool {
        Arn::parse(&self.rules_parameter).is_none_or(|arn| arn.is_in(place))
    }

    /// True if `name` is the SSM parameter that holds the table. A leading slash is ignored, because `rules` and
    /// `/rules` have the same ARN.
    pub fn is_rules_name(&self, name: &str) -> bool {
        name.trim_start_matches('/') == self.rules_name().trim_start_matches('/')
    }

    /// The parameter's name, as it appears in Parameter Store's events. If the setting is an ARN, `…:parameter/a/b`
    /// gives `/a/b`, but `…:parameter/rules` gives `rules`, without the slash.
    pub fn rules_name(&self) -> &str {
        let Some((_, name)) = self.rules_parameter.split_once(":parameter") else { return &self.rules_parameter };
        name.strip_prefix('/').filter(|bare| !bare.contains('/')).unwrap_or(name)
    }
}
