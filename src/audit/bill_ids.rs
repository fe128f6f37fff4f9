//! Finds the audited resource that a line of a bill is about. A bill names one resource in several ways.

use foldhash::HashMap;

use super::results::{Audit, Judged};
use crate::bills::Usage;
use crate::model::{Arn, GLOBAL_REGION, Place, Taggable};
use crate::table::KindId;

const S3: [&str; 2] = ["AmazonS3", "Amazon Simple Storage Service"];

/// A resource's account, region, service and the rest of its ARN. A bare EC2 id has no region and no service.
#[derive(Clone, Copy)]
struct Name<'a> {
    account: &'a str,
    region: &'a str,
    service: &'a str,
    resource: &'a str,
}

pub enum Match<'a> {
    /// A position in `Audit::resources`.
    Resource(usize),
    /// The resource's type could not be listed in its account.
    Unlisted,
    /// The audit has no such resource. The text is its service.
    Other(&'a str),
}

pub struct BillIds {
    resources: HashMap<Box<str>, usize>,
    /// For each account, the regions and types that could not be listed. No region means all of them.
    unlisted: HashMap<String, Vec<(Option<String>, KindId, Taggable)>>,
    /// Reused for every line, to save an allocation.
    key: String,
}

impl Name<'_> {
    fn write_key(self, key: &mut String) {
        key.clear();
        // A numeric column has dropped the account id's leading zeros.
        for part in [self.account.trim_start_matches('0'), self.region, self.service, self.resource] {
            key.push_str(part);
            key.push(' ');
        }
    }
}

impl BillIds {
    pub fn new(audit: &Audit) -> Self {
        let mut ids = Self { resources: HashMap::default(), unlisted: HashMap::default(), key: String::new() };
        for (position, judged) in audit.resources.iter().enumerate() {
            ids.add(judged, position);
        }
        for unlisted in audit.unlisted.iter().filter(|unlisted| unlisted.is_a_failure) {
            let region = unlisted.kind.map(|_| unlisted.place.region.clone());
            let kinds = unlisted.kind.as_ref().map_or(&audit.kinds[..], std::slice::from_ref);
            let types = kinds.iter().filter_map(|kind| Some((region.clone(), *kind, kind.spec().taggable?)));
            ids.unlisted.entry(unlisted.place.account_id.trim_start_matches('0').into()).or_default().extend(types);
        }
        ids
    }

    fn add(&mut self, Judged { resource, unique_id, .. }: &Judged, position: usize) {
        let Some(taggable) = resource.taggable() else { return };
        let account = &resource.place.account_id;
        let region = if taggable.arn_has_region { resource.place.region.as_str() } else { "" };
        let mut insert = |region, service, resource: &str| {
            Name { account, region, service, resource }.write_key(&mut self.key);
            self.resources.entry(self.key.as_str().into()).or_insert(position);
        };
        insert(region, taggable.service, &format!("{}{}", taggable.lead, resource.id));
        if ["ec2", "ssm"].contains(&taggable.service)
            && resource.kind_id.is_some_and(|kind| is_bare_id(kind, &resource.id))
        {
            insert("", "", &resource.id);
        }
        // Aurora bills its storage under the cluster's permanent id.
        if let Some(unique_id) = unique_id {
            insert(region, taggable.service, &format!("{}{}", taggable.lead, unique_id.to_lowercase()));
        }
    }

    pub fn find<'a>(&mut self, usage: Usage<'a>, id: &'a str) -> Match<'a> {
        let bare = Name { account: usage.account, region: "", service: "", resource: id };
        let name = match Arn::parse(id) {
            Some(Arn { service, region, account_id, resource, .. }) => Name {
                account: if account_id.is_empty() { usage.account } else { account_id },
                region,
                service,
                resource,
            },
            None if S3.contains(&usage.service) => Name { service: "s3", ..bare },
            None => bare,
        };
        // Lambda@Edge is billed in each edge's region, as `function:us-east-1.NAME`.
        let at_home = name.resource.strip_prefix("function:us-east-1.").map(|rest| format!("function:{rest}"));
        let shown_service = if name.service.is_empty() { usage.service } else { name.service };
        let name = at_home.as_deref().map_or(name, |resource| Name { region: GLOBAL_REGION, resource, ..name });
        if let Some(position) = self.position(name) {
            return Match::Resource(position);
        }
        let whole = whole_resource(name);
        if let Some(position) = whole.and_then(|whole| self.position(whole)) {
            return Match::Resource(position);
        }
        if !self.unlisted.is_empty() && [Some(name), whole].into_iter().flatten().any(|name| self.is_unlisted(name)) {
            return Match::Unlisted;
        }
        Match::Other(shown_service)
    }

    fn position(&mut self, name: Name) -> Option<usize> {
        name.write_key(&mut self.key);
        self.resources.get(self.key.as_str()).copied()
    }

    fn is_unlisted(&self, name: Name) -> bool {
        let mut types = self.unlisted.get(name.account.trim_start_matches('0')).into_iter().flatten();
        types.any(|(region, kind, taggable)| match name.service {
            "" => ["ec2", "ssm"].contains(&taggable.service) && is_bare_id(*kind, name.resource),
            service => {
                service == taggable.service
                    && name.resource.starts_with(taggable.lead)
                    && (name.region.is_empty() || region.as_ref().is_none_or(|region| region == name.region))
            }
        })
    }
}

/// True if the text is an id that shows its own type, such as `vol-…`.
fn is_bare_id(kind: KindId, id: &str) -> bool {
    let anywhere = Place { account_id: String::new(), region: String::new(), profile: None };
    kind.info().named(id, &anywhere).is_some()
}

/// If the bill names a part of a resource, such as a function's version, returns the resource itself.
fn whole_resource(name: Name) -> Option<Name> {
    let Name { service, resource, .. } = name;
    let before = |separator| Some(Name { resource: resource.split_once(separator)?.0, ..name });
    match service {
        "apigateway" => before("/stages/"),
        "dynamodb" => before("/index/").or_else(|| before("/stream/")),
        "logs" => Some(Name { resource: resource.strip_suffix(":*")?, ..name }),
        "lambda" => {
            let version = resource.strip_prefix("function:")?.find(':')?;
            Some(Name { resource: &resource[.."function:".len() + version], ..name })
        }
        _ => None,
    }
}
