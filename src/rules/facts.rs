//! What a rule can ask about a resource.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Buckets,
    ManagedInstances,
    SnapshotPolicies,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    Region,
    AccountId,
    BucketName,
    Versioning,
    OtherLifecycleRules,
    Creator,
    Created,
    NodeId,
    NodeName,
    ActivationId,
    ActivationName,
    ActivationDescription,
    IamRole,
    SourceType,
    ComputerName,
    IpAddress,
    PlatformType,
    PlatformName,
    PlatformVersion,
}

impl Fact {
    pub fn of(section: Section) -> &'static [Fact] {
        use Fact::*;
        match section {
            Section::Buckets => &[Region, AccountId, BucketName, Versioning, OtherLifecycleRules, Creator, Created],
            Section::SnapshotPolicies => &[Region, AccountId],
            Section::ManagedInstances => &[
                Region,
                AccountId,
                NodeId,
                NodeName,
                ActivationId,
                ActivationName,
                ActivationDescription,
                IamRole,
                SourceType,
                ComputerName,
                IpAddress,
                PlatformType,
                PlatformName,
                PlatformVersion,
            ],
        }
    }

    pub fn named(name: &str, section: Section) -> Option<Fact> {
        Self::of(section).iter().copied().find(|fact| fact.name() == name)
    }

    pub fn name(self) -> &'static str {
        self.described().0
    }

    /// The fact's name in a table, and its meaning.
    pub fn described(self) -> (&'static str, &'static str) {
        match self {
            Self::Region => ("region", "The resource's region."),
            Self::AccountId => ("account_id", "The twelve-digit account id."),
            Self::BucketName => ("name", "The bucket's name."),
            Self::Versioning => ("versioning", "The bucket's versioning: enabled, suspended or never."),
            Self::OtherLifecycleRules => ("other_lifecycle_rules", "True when someone else's rules are present."),
            Self::Creator => ("creator", "Who created the bucket."),
            Self::Created => ("created", "The UTC date on which the bucket was created."),
            Self::NodeId => ("id", "The node's mi- id."),
            Self::NodeName => ("name", "The node's name in Systems Manager, or else its Name tag."),
            Self::ActivationId => ("activation_id", "The activation that registered the node."),
            Self::ActivationName => ("activation_name", "The activation's default instance name."),
            Self::ActivationDescription => ("activation_description", "The activation's description."),
            Self::IamRole => ("iam_role", "The node's IAM role name, with its path."),
            Self::SourceType => ("source_type", "The node's source, such as AWS::SSM::ManagedInstance."),
            Self::ComputerName => ("computer_name", "The host name, known after the first heartbeat."),
            Self::IpAddress => ("ip_address", "The IP address, known after the first heartbeat."),
            Self::PlatformType => ("platform_type", "Linux, Windows or MacOS, known after the first heartbeat."),
            Self::PlatformName => ("platform_name", "The operating system, known after the first heartbeat."),
            Self::PlatformVersion => ("platform_version", "Its version, known after the first heartbeat."),
        }
    }

    /// Only a creation event carries these, so a later run could not reach the same answer from them.
    pub fn only_at_creation(self) -> bool {
        matches!(self, Self::Creator | Self::Created)
    }

    /// The values that the fact can have, if they are few.
    pub fn words(self) -> &'static [&'static str] {
        match self {
            Self::Versioning => &["enabled", "suspended", "never"],
            Self::OtherLifecycleRules => &["true", "false"],
            Self::PlatformType => &["Linux", "Windows", "MacOS"],
            _ => &[],
        }
    }
}

/// Not knowing is not "empty": a value that is known to be absent differs from one that cannot be had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Known<'a> {
    Is(&'a str),
    Absent,
    Unknown(Gap),
}

impl<'a> From<Option<&'a str>> for Known<'a> {
    fn from(value: Option<&'a str>) -> Self {
        value.map_or(Self::Absent, Self::Is)
    }
}

/// Why a fact cannot be had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    NoHeartbeat,
    ActivationDeleted,
    NotReported,
    ReadFailed,
    UndecidedTag,
}

impl Gap {
    pub fn reason(self) -> &'static str {
        match self {
            Self::NoHeartbeat => "arrives with the node's first heartbeat",
            Self::ActivationDeleted => "is lost, because the activation was deleted",
            Self::NotReported => "is not reported by AWS",
            Self::ReadFailed => "could not be read",
            Self::UndecidedTag => "depends on an earlier rule that is undecided",
        }
    }
}

pub trait Facts {
    fn fact(&self, fact: Fact) -> Known<'_>;

    /// Rules read tags through a view of how they will be, so a resource alone offers none.
    fn tag(&self, _key: &str) -> Known<'_> {
        Known::Absent
    }
}

/// Something that a rule reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Fact(Fact),
    Tag(String),
}

impl Source {
    pub fn read<'a>(&self, facts: &'a impl Facts) -> Known<'a> {
        match self {
            Self::Fact(fact) => facts.fact(*fact),
            Self::Tag(key) => facts.tag(key),
        }
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Fact(fact) => f.write_str(fact.name()),
            Self::Tag(key) => write!(f, "tags.{key}"),
        }
    }
}
