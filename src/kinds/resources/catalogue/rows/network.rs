//! Load balancers, APIs, distributions and zones.

use super::*;

const ELB: Service = Service::query("Elastic Load Balancing v2", "elasticloadbalancing", "2015-12-01");
const CLASSIC_ELB: Service = Service::query("Elastic Load Balancing", "elasticloadbalancing", "2012-06-01");
const REST_APIS: Service = Service::rest("API Gateway", "apigateway");
const APIS: Service = Service::rest("ApiGatewayV2", "apigateway");
const CLOUDFRONT: Service = global("CloudFront", "cloudfront", "http://cloudfront.amazonaws.com/doc/2020-05-31/");
const ROUTE_53: Service = global("Route 53", "route53", "https://route53.amazonaws.com/doc/2013-04-01/");

const fn global(id: &'static str, name: &'static str, namespace: &'static str) -> Service {
    Service { is_global: true, ..Service::new(id, name, Protocol::RestXml { namespace }) }
}

const fn elb_tags(service: &'static Service, input: &'static [(&'static str, CallInput)]) -> Read {
    let call = service.call("elasticloadbalancing:DescribeTags", input).on(On::Everything);
    call.gives("TagDescriptions.member").tags(pairs("Tags.member"))
}

const fn elb(ids: &'static str, list: Read) -> Way {
    const READS: &[Read] = &[elb_tags(&ELB, &[("ResourceArns.member.1", ARN)])];
    const WRITES: [Call; 2] = [
        ELB.call("elasticloadbalancing:AddTags", &[("ResourceArns.member.1", ARN), ("Tags.member", PAIRS)]),
        ELB.call("elasticloadbalancing:RemoveTags", &[("ResourceArns.member.1", ARN), ("TagKeys.member", Keys)]),
    ];
    Way::new(Like(ids), list.size("PageSize", 400).token("Marker", "NextMarker"), Calls(READS), WRITES)
}

/// The API for classic load balancers. They share the ARN prefix of the newer ones, but their id is just the name.
const CLASSIC: Way = Way::new(
    Like("[A-Za-z0-9-]+"),
    CLASSIC_ELB
        .call("elasticloadbalancing:DescribeLoadBalancers", &[])
        .lists("LoadBalancerDescriptions.member", Id("LoadBalancerName"))
        .size("PageSize", 400)
        .token("Marker", "NextMarker"),
    Calls(&[elb_tags(&CLASSIC_ELB, &[("LoadBalancerNames.member.1", ID)])]),
    [
        CLASSIC_ELB.call("elasticloadbalancing:AddTags", &[("LoadBalancerNames.member.1", ID), ("Tags.member", PAIRS)]),
        CLASSIC_ELB.call(
            "elasticloadbalancing:RemoveTags",
            &[("LoadBalancerNames.member.1", ID), ("Tags.member", KeysAs("Key"))],
        ),
    ],
);

/// API Gateway's IAM actions are HTTP verbs. A tag call needs permission for its verb on this `/tags/*` ARN, and also
/// GET or PATCH on the API itself.
const API_TAGS: On = On::Arn("arn:${Partition}:apigateway:${Region}::/tags/*");

const fn reads_api_tags(call: Call) -> Read {
    call.needs(&["apigateway:GET"]).on(API_TAGS).also_on_itself(&["apigateway:GET"]).gives_tags(Object("tags"))
}

const fn writes_api_tags(call: Call, verb: &'static [&'static str]) -> Call {
    call.needs(verb).on(API_TAGS).also_on_itself(&["apigateway:PATCH"])
}

pub const ROWS: &[Type] = &[
    Type::new(
        "elasticloadbalancing:loadbalancer",
        "loadbalancer/",
        &[
            by("CreateLoadBalancer", Arn("responseElements.loadBalancers.loadBalancerArn")),
            // Only the classic CreateLoadBalancer has this parameter. Its response has no ARN, so the id is taken from
            // the request.
            by("CreateLoadBalancer", Id("requestParameters.loadBalancerName")),
        ],
        elb(
            "(app|net|gwy)/[A-Za-z0-9-]+/[0-9a-f]+",
            ELB.call("elasticloadbalancing:DescribeLoadBalancers", &[])
                .lists("LoadBalancers.member", Arn("LoadBalancerArn")),
        ),
    )
    .or_older(&CLASSIC),
    Type::new(
        "elasticloadbalancing:targetgroup",
        "targetgroup/",
        &[by("CreateTargetGroup", Arn("responseElements.targetGroups.targetGroupArn"))],
        elb(
            "[A-Za-z0-9-]+/[0-9a-f]+",
            ELB.call("elasticloadbalancing:DescribeTargetGroups", &[])
                .lists("TargetGroups.member", Arn("TargetGroupArn")),
        ),
    ),
    Type::new(
        "apigateway:restapis",
        "/restapis/",
        &[by("CreateRestApi", Id("responseElements.id")), by("ImportRestApi", Id("responseElements.id"))],
        Way::new(
            Like("[a-z0-9]+"),
            REST_APIS
                .route("apigateway:GetRestApis", "GET /restapis", &[])
                .needs(&["apigateway:GET"])
                .on(On::Arn("arn:${Partition}:apigateway:${Region}::/restapis"))
                .lists("item", Id("id"))
                .tags(Object("tags"))
                .size("?limit", 500)
                .token("?position", "position"),
            Calls(&[reads_api_tags(REST_APIS.route("apigateway:GetTags", "GET /tags/{arn}", &[]))]),
            [
                writes_api_tags(
                    REST_APIS.route("apigateway:TagResource", "PUT /tags/{arn}", &[("tags", Map)]),
                    &["apigateway:PUT"],
                ),
                writes_api_tags(
                    REST_APIS.route("apigateway:UntagResource", "DELETE /tags/{arn}", &[("?tagKeys", Keys)]),
                    &["apigateway:DELETE"],
                ),
            ],
        ),
    )
    .no_account_in_arn()
    .only_with_tag_apis(),
    Type::new(
        "apigateway:apis",
        "/apis/",
        &[by("CreateApi", Id("responseElements.apiId")), by("ImportApi", Id("responseElements.apiId"))],
        Way::new(
            Like("[a-z0-9]+"),
            APIS.route("apigateway:GetApis", "GET /v2/apis", &[])
                .needs(&["apigateway:GET"])
                .on(On::Arn("arn:${Partition}:apigateway:${Region}::/apis"))
                .lists("items", Id("apiId"))
                .tags(Object("tags"))
                .token("?nextToken", "nextToken"),
            Calls(&[reads_api_tags(APIS.route("apigateway:GetTags", "GET /v2/tags/{arn}", &[]))]),
            [
                writes_api_tags(
                    APIS.route("apigateway:TagResource", "POST /v2/tags/{arn}", &[("tags", Map)]),
                    &["apigateway:POST"],
                ),
                writes_api_tags(
                    APIS.route("apigateway:UntagResource", "DELETE /v2/tags/{arn}", &[("?tagKeys", Keys)]),
                    &["apigateway:DELETE"],
                ),
            ],
        ),
    )
    .no_account_in_arn()
    .only_with_tag_apis(),
    Type::new(
        "cloudfront:distribution",
        "distribution/",
        &[
            by("CreateDistribution", Arn("responseElements.distribution.aRN")),
            by("CreateDistributionWithTags", Arn("responseElements.distribution.aRN")),
            by("CopyDistribution", Arn("responseElements.distribution.aRN")),
        ],
        Way::new(
            Like("[A-Z0-9]+"),
            CLOUDFRONT
                .route("cloudfront:ListDistributions", "GET /2020-05-31/distribution", &[])
                .lists("DistributionList.Items.DistributionSummary", Id("Id"))
                .size("?MaxItems", 100)
                .token("?Marker", "DistributionList.NextMarker"),
            Calls(&[CLOUDFRONT
                .route("cloudfront:ListTagsForResource", "GET /2020-05-31/tagging", &[("?Resource", ARN)])
                .gives_tags(pairs("Tags.Items.Tag"))]),
            [
                CLOUDFRONT.route(
                    "cloudfront:TagResource",
                    "POST /2020-05-31/tagging?Operation=Tag",
                    &[("?Resource", ARN), ("Tags.Items.Tag", PAIRS)],
                ),
                CLOUDFRONT.route(
                    "cloudfront:UntagResource",
                    "POST /2020-05-31/tagging?Operation=Untag",
                    &[("?Resource", ARN), ("TagKeys.Items.Key", Keys)],
                ),
            ],
        ),
    ),
    Type::new(
        "route53:hostedzone",
        "hostedzone/",
        &[by("CreateHostedZone", Tail("responseElements.hostedZone.id"))],
        Way::new(
            Like("[A-Z0-9]+"),
            ROUTE_53
                .route("route53:ListHostedZones", "GET /2013-04-01/hostedzone", &[])
                .lists("ListHostedZonesResponse.HostedZones.HostedZone", Tail("Id"))
                .size("?maxitems", 100)
                .token("?marker", "ListHostedZonesResponse.NextMarker"),
            Calls(&[ROUTE_53
                .route("route53:ListTagsForResource", "GET /2013-04-01/tags/hostedzone/{id}", &[])
                .gives_tags(pairs("ListTagsForResourceResponse.ResourceTagSet.Tags.Tag"))]),
            [
                ROUTE_53.route(
                    "route53:ChangeTagsForResource",
                    "POST /2013-04-01/tags/hostedzone/{id}",
                    &[("ChangeTagsForResourceRequest.AddTags.Tag", PAIRS)],
                ),
                ROUTE_53.route(
                    "route53:ChangeTagsForResource",
                    "POST /2013-04-01/tags/hostedzone/{id}",
                    &[("ChangeTagsForResourceRequest.RemoveTagKeys.Key", Keys)],
                ),
            ],
        ),
    )
    .no_account_in_arn()
    .limits(TagLimits { in_a_call: 10, ..TagLimits::USUAL }),
];
