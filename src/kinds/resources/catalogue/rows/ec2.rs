//! The EC2 types. Their Describe calls return tags and facts, and CreateTags and DeleteTags work for all of them.

use super::*;

const EC2: Service = Service::new("EC2", "ec2", Protocol::Ec2 { version: "2016-11-15" });

/// DeleteTags is sent each tag's value as well as its key. EC2 then keeps a tag that someone has changed since it was
/// read.
const WRITES: [Call; 2] = [
    EC2.call("ec2:CreateTags", &[("ResourceId.1", ID), ("Tag", PAIRS)]),
    EC2.call("ec2:DeleteTags", &[("ResourceId.1", ID), ("Tag", PAIRS)]),
];

const MANAGED: Sign = RunByService("operator.managed", &["true"]);
/// Detects resources of other accounts. EC2 lists a shared VPC, its subnets and a shared transit gateway in accounts
/// that do not own them.
const OWNER: Sign = Owner("ownerId");
const IN_A_VPC: &[(FactPath, &str)] = &[(FactPath::VpcId, "vpcId")];

const fn unpaged(call: Call, items: &'static str, id: &'static str) -> Read {
    call.lists(items, Id(id)).tags(List("tagSet.item", "key", "value"))
}

const fn paged(call: Call, items: &'static str, id: &'static str) -> Read {
    unpaged(call, items, id).size("MaxResults", 1000).token("NextToken", "nextToken")
}

const fn describe(name: &'static str, items: &'static str, id: &'static str) -> Read {
    paged(EC2.call(name, &[]), items, id)
}

const fn row(
    [name, lead, prefix]: [&'static str; 3],
    creations: &'static [RecordedCall],
    list: Read,
    lookup: Lookup,
) -> Type {
    Type::new(name, lead, creations, Way::new(Hex(prefix), list, lookup, WRITES))
        .limits(TagLimits { characters: Characters::Any, ..TagLimits::USUAL })
}

pub const ROWS: &[Type] = &[
    row(
        ["ec2:instance", "instance/", "i-"],
        &[
            by("RunInstances", Id("responseElements.instancesSet.items.instanceId")),
            by("CreateFleet", Id("responseElements.CreateFleetResponse.fleetInstanceSet.item.instanceIds.item")),
        ],
        describe("ec2:DescribeInstances", "reservationSet.item.instancesSet.item", "instanceId")
            .signs(&[Ended("instanceState.name", &["shutting-down", "terminated"]), MANAGED])
            .facts(&[
                (FactPath::InstanceType, "instanceType"),
                (FactPath::VpcId, "vpcId"),
                (FactPath::TagsInMetadata, "metadataOptions.instanceMetadataTags"),
                (FactPath::Device, "rootDeviceName"),
            ]),
        Filter("instance-id"),
    )
    .backed_up(),
    row(
        ["ec2:volume", "volume/", "vol-"],
        &[
            by("CreateVolume", Id("responseElements.volumeId")),
            // CloudTrail records EC2 responses in two formats, and AWS does not document which one CopyVolumes uses.
            by("CopyVolumes", Id("responseElements.CopyVolumesResponse.volumeSet.item.volumeId")),
            by("CopyVolumes", Id("responseElements.volumeSet.items.volumeId")),
        ],
        describe("ec2:DescribeVolumes", "volumeSet.item", "volumeId")
            .signs(&[Ended("status", &["deleting", "deleted"]), OWNER, MANAGED])
            .facts(&[
                (FactPath::VolumeType, "volumeType"),
                (FactPath::Parent, "attachmentSet.item.instanceId"),
                (FactPath::Since, "createTime"),
                (FactPath::Device, "attachmentSet.item.device"),
            ]),
        Filter("volume-id"),
    )
    .child_of("ec2:instance", "attachment.instance-id")
    .attached(&[by("AttachVolume", Id("requestParameters.volumeId"))])
    .launched()
    .recycled_as("EBS_VOLUME")
    .backed_up(),
    row(
        ["ec2:snapshot", "snapshot/", "snap-"],
        &[
            by("CreateSnapshot", Id("responseElements.snapshotId")),
            by("CopySnapshot", Id("responseElements.snapshotId")),
            by("CreateSnapshots", Id("responseElements.CreateSnapshotsResponse.snapshotSet.item.snapshotId")),
        ],
        // Without `Owner=self`, EC2 would also list every public snapshot. The same is true of images.
        paged(EC2.call("ec2:DescribeSnapshots", &[("Owner.1", Text("self"))]), "snapshotSet.item", "snapshotId")
            .signs(&[OWNER])
            .facts(&[(FactPath::Parent, "volumeId"), (FactPath::Since, "startTime"), (FactPath::Completion, "status")]),
        Filter("snapshot-id"),
    )
    .child_of("ec2:volume", "volume-id")
    .recycled_as("EBS_SNAPSHOT")
    .no_account_in_arn(),
    row(
        ["ec2:image", "image/", "ami-"],
        &[
            by("CreateImage", Id("responseElements.imageId")),
            by("RegisterImage", Id("responseElements.imageId")),
            by("CopyImage", Id("responseElements.imageId")),
        ],
        paged(
            EC2.call("ec2:DescribeImages", &[("Owner.1", Text("self")), ("IncludeDisabled", True)]),
            "imagesSet.item",
            "imageId",
        )
        .signs(&[Ended("imageState", &["deregistered"]), Owner("imageOwnerId")]),
        Filter("image-id"),
    )
    .recycled_as("EC2_IMAGE")
    .no_account_in_arn(),
    row(
        ["ec2:elastic-ip", "elastic-ip/", "eipalloc-"],
        &[by("AllocateAddress", Id("responseElements.allocationId"))],
        unpaged(EC2.call("ec2:DescribeAddresses", &[]), "addressesSet.item", "allocationId")
            .signs(&[RunByService("serviceManaged", &[])])
            .facts(&[(FactPath::Parent, "instanceId")]),
        Filter("allocation-id"),
    )
    .child_of("ec2:instance", "instance-id")
    .attached(&[by("AssociateAddress", Id("requestParameters.allocationId"))]),
    row(
        ["ec2:network-interface", "network-interface/", "eni-"],
        &[
            by("CreateNetworkInterface", Id("responseElements.networkInterface.networkInterfaceId")),
            RecordedCall {
                except: Some("requestParameters.networkInterfaceSet.items.networkInterfaceId"),
                ..by(
                    "RunInstances",
                    Id("responseElements.instancesSet.items.networkInterfaceSet.items.networkInterfaceId"),
                )
            },
        ],
        describe("ec2:DescribeNetworkInterfaces", "networkInterfaceSet.item", "networkInterfaceId")
            .signs(&[OWNER, MANAGED, RunByService("requesterManaged", &["true"])])
            .facts(&[
                (FactPath::VpcId, "vpcId"),
                (FactPath::Parent, "attachment.instanceId"),
                (FactPath::Since, "attachment.attachTime"),
            ]),
        Filter("network-interface-id"),
    )
    .child_of("ec2:instance", "attachment.instance-id")
    .attached(&[by("AttachNetworkInterface", Id("requestParameters.networkInterfaceId"))])
    .launched(),
    row(
        ["ec2:natgateway", "natgateway/", "nat-"],
        &[by("CreateNatGateway", Id("responseElements.CreateNatGatewayResponse.natGateway.natGatewayId"))],
        describe("ec2:DescribeNatGateways", "natGatewaySet.item", "natGatewayId")
            .signs(&[Ended("state", &["deleting", "deleted", "failed"])])
            .facts(IN_A_VPC),
        Filter("nat-gateway-id"),
    ),
    row(
        ["ec2:vpc-endpoint", "vpc-endpoint/", "vpce-"],
        &[by("CreateVpcEndpoint", Id("responseElements.CreateVpcEndpointResponse.vpcEndpoint.vpcEndpointId"))],
        describe("ec2:DescribeVpcEndpoints", "vpcEndpointSet.item", "vpcEndpointId")
            .signs(&[Ended("state", &["deleting", "deleted"]), OWNER, RunByService("requesterManaged", &["true"])])
            .facts(IN_A_VPC),
        Parameter("VpcEndpointId.1"),
    ),
    row(
        ["ec2:transit-gateway", "transit-gateway/", "tgw-"],
        &[by(
            "CreateTransitGateway",
            Id("responseElements.CreateTransitGatewayResponse.transitGateway.transitGatewayId"),
        )],
        describe("ec2:DescribeTransitGateways", "transitGatewaySet.item", "transitGatewayId")
            .signs(&[Ended("state", &["deleting", "deleted"]), OWNER]),
        Filter("transit-gateway-id"),
    ),
    row(
        ["ec2:vpn-connection", "vpn-connection/", "vpn-"],
        &[by("CreateVpnConnection", Id("responseElements.vpnConnection.vpnConnectionId"))],
        unpaged(EC2.call("ec2:DescribeVpnConnections", &[]), "vpnConnectionSet.item", "vpnConnectionId")
            .signs(&[Ended("state", &["deleting", "deleted"])]),
        Parameter("VpnConnectionId.1"),
    ),
    row(
        ["ec2:vpc", "vpc/", "vpc-"],
        &[
            by("CreateVpc", Id("responseElements.vpc.vpcId")),
            // AWS does not document which of EC2's two CloudTrail formats this call uses, so both are listed.
            by("CreateDefaultVpc", Id("responseElements.CreateDefaultVpcResponse.vpc.vpcId")),
            by("CreateDefaultVpc", Id("responseElements.vpc.vpcId")),
        ],
        describe("ec2:DescribeVpcs", "vpcSet.item", "vpcId").signs(&[OWNER]).facts(IN_A_VPC),
        Filter("vpc-id"),
    ),
    row(
        ["ec2:subnet", "subnet/", "subnet-"],
        &[by("CreateSubnet", Id("responseElements.subnet.subnetId"))],
        describe("ec2:DescribeSubnets", "subnetSet.item", "subnetId").signs(&[OWNER]).facts(IN_A_VPC),
        Filter("subnet-id"),
    ),
    row(
        ["ec2:security-group", "security-group/", "sg-"],
        &[by("CreateSecurityGroup", Id("responseElements.groupId"))],
        describe("ec2:DescribeSecurityGroups", "securityGroupInfo.item", "groupId").signs(&[OWNER]).facts(IN_A_VPC),
        Filter("group-id"),
    ),
    row(
        ["ec2:launch-template", "launch-template/", "lt-"],
        &[by(
            "CreateLaunchTemplate",
            Id("responseElements.CreateLaunchTemplateResponse.launchTemplate.launchTemplateId"),
        )],
        describe("ec2:DescribeLaunchTemplates", "launchTemplates.item", "launchTemplateId")
            .size("MaxResults", 200)
            .signs(&[MANAGED]),
        // DescribeLaunchTemplates has no filter for ids, so templates are looked up one at a time.
        Parameter("LaunchTemplateId.1"),
    ),
];
