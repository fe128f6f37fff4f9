//! Functions, containers, clusters and jobs.

use super::*;

const LAMBDA: Service = Service::rest("Lambda", "lambda").errors(&[("ResourceConflictException", "", Fault::NotReady)]);
const ECS: Service = Service::json("ECS", "ecs", "1.1", "AmazonEC2ContainerServiceV20141113");
const EKS: Service = Service::rest("EKS", "eks");
const EMR: Service = Service::json("EMR", "elasticmapreduce", "1.1", "ElasticMapReduce").errors(&[(
    "InvalidRequestException",
    "is not valid",
    Fault::Gone,
)]);
const GLUE: Service = Service::json("Glue", "glue", "1.1", "AWSGlue");
const SAGEMAKER: Service =
    Service { host: "api.sagemaker", ..Service::json("SageMaker", "sagemaker", "1.1", "SageMaker") }.errors(&[
        ("ValidationException", "does not exist", Fault::Gone),
        ("ValidationException", "Could not find", Fault::Gone),
    ]);
const AIRFLOW: Service = Service { host: "api.airflow", ..Service::rest("MWAA", "airflow") };

const ECS_CLUSTERS: Read = ECS
    .call("ecs:ListClusters", &[])
    .lists("clusterArns", Arn(""))
    .size("maxResults", 100)
    .token("nextToken", "nextToken");
const ECS_TAGS: TagsAt = List("tags", "key", "value");
const ECS_WRITES: [Call; 2] = [
    ECS.call("ecs:TagResource", &[("resourceArn", ARN), ("tags", Pairs("key", "value"))]),
    ECS.call("ecs:UntagResource", &[("resourceArn", ARN), ("tagKeys", Keys)]),
];

const fn sagemaker(list: Call, items: &'static str, arn: &'static str) -> Way {
    const READS: &[Read] = &[SAGEMAKER
        .call("sagemaker:ListTags", &[("ResourceArn", ARN)])
        .gives_tags(pairs("Tags"))
        .token("NextToken", "NextToken")];
    const WRITES: [Call; 2] = [
        SAGEMAKER.call("sagemaker:AddTags", &[("ResourceArn", ARN), ("Tags", PAIRS)]),
        SAGEMAKER.call("sagemaker:DeleteTags", &[("ResourceArn", ARN), ("TagKeys", Keys)]),
    ];
    let list = list.lists(items, Arn(arn)).size("MaxResults", 100).token("NextToken", "NextToken");
    Way::new(Like("[A-Za-z0-9-]+"), list, Calls(READS), WRITES)
}

pub const ROWS: &[Type] = &[
    Type::new(
        "lambda:function",
        "function:",
        // The prefix ends in `2`, the start of the API version, so that CreateFunctionUrlConfig does not match.
        &[RecordedCall {
            prefix: Some("CreateFunction2"),
            ..by("CreateFunction20150331", Arn("responseElements.functionArn"))
        }],
        Way::new(
            Like(r"[\w-]+"),
            LAMBDA
                .route("lambda:ListFunctions", "GET /2015-03-31/functions", &[])
                .lists("Functions", Id("FunctionName"))
                .size("?MaxItems", 50)
                .token("?Marker", "NextMarker"),
            Calls(&[LAMBDA.route("lambda:ListTags", "GET /2017-03-31/tags/{arn}", &[]).gives_tags(Object("Tags"))]),
            [
                LAMBDA.route("lambda:TagResource", "POST /2017-03-31/tags/{arn}", &[("Tags", Map)]),
                LAMBDA.route("lambda:UntagResource", "DELETE /2017-03-31/tags/{arn}", &[("?tagKeys", Keys)]),
            ],
        ),
    ),
    Type::new(
        "ecs:cluster",
        "cluster/",
        &[by("CreateCluster", Arn("responseElements.cluster.clusterArn"))],
        Way::new(
            Like(r"[\w-]+"),
            ECS_CLUSTERS,
            // ECS still describes a deleted cluster but refuses to list its tags, so read the status and the tags
            // together with DescribeClusters.
            Calls(&[ECS
                .call("ecs:DescribeClusters", &[("clusters", Texts(&["{id}"])), ("include", Texts(&["TAGS"]))])
                .needs(&["ecs:DescribeClusters", "ecs:ListTagsForResource"])
                .lists("clusters", Arn("clusterArn"))
                .tags(ECS_TAGS)
                .signs(&[Ended("status", &["DEPROVISIONING", "INACTIVE"])])]),
            ECS_WRITES,
        ),
    ),
    Type::new(
        "ecs:service",
        "service/",
        &[by("CreateService", Arn("responseElements.service.serviceArn"))],
        Way::new(
            Like(r"[\w-]+/[\w-]+"),
            ECS.call("ecs:ListServices", &[("cluster", Text("{scope}"))])
                .lists("serviceArns", Arn(""))
                .signs(&[ServiceArn("")])
                .size("maxResults", 100)
                .token("nextToken", "nextToken"),
            Calls(&[ECS
                .call(
                    "ecs:DescribeServices",
                    &[("cluster", Text("{scope}")), ("services", Texts(&["{name}"])), ("include", Texts(&["TAGS"]))],
                )
                .needs(&["ecs:DescribeServices", "ecs:ListTagsForResource"])
                .lists("services", Arn("serviceArn"))
                .tags(ECS_TAGS)
                .signs(&[Ended("status", &["DRAINING", "INACTIVE"]), ServiceArn("serviceArn")])]),
            ECS_WRITES,
        )
        .within(&ECS_CLUSTERS),
    ),
    Type::new(
        "eks:cluster",
        "cluster/",
        &[by("CreateCluster", Arn("responseElements.cluster.arn"))],
        Way::new(
            Like(r"[\w-]+"),
            EKS.route("eks:ListClusters", "GET /clusters", &[])
                .lists("clusters", Id(""))
                .size("?maxResults", 100)
                .token("?nextToken", "nextToken"),
            Calls(&[EKS.route("eks:ListTagsForResource", "GET /tags/{arn}", &[]).gives_tags(Object("tags"))]),
            [
                EKS.route("eks:TagResource", "POST /tags/{arn}", &[("tags", Map)]),
                EKS.route("eks:UntagResource", "DELETE /tags/{arn}", &[("?tagKeys", Keys)]),
            ],
        ),
    )
    .backed_up(),
    Type::new(
        "elasticmapreduce:cluster",
        "cluster/",
        &[by("RunJobFlow", Arn("responseElements.clusterArn"))],
        Way::new(
            Like("j-[A-Z0-9]+"),
            // EMR lists terminated clusters for weeks, so ask only for the active states.
            EMR.call(
                "elasticmapreduce:ListClusters",
                &[("ClusterStates", Texts(&["STARTING", "BOOTSTRAPPING", "RUNNING", "WAITING"]))],
            )
            .lists("Clusters", Id("Id"))
            .token("Marker", "Marker"),
            Calls(&[EMR
                .call("elasticmapreduce:DescribeCluster", &[("ClusterId", ID)])
                .lists("Cluster", Id("Id"))
                .tags(pairs("Tags"))
                .signs(&[Ended("Status.State", &["TERMINATING", "TERMINATED", "TERMINATED_WITH_ERRORS"])])]),
            [
                EMR.call("elasticmapreduce:AddTags", &[("ResourceId", ID), ("Tags", PAIRS)]),
                EMR.call("elasticmapreduce:RemoveTags", &[("ResourceId", ID), ("TagKeys", Keys)]),
            ],
        ),
    ),
    Type::new(
        "glue:job",
        "job/",
        &[by("CreateJob", Id("responseElements.name"))],
        Way::new(
            Like(r"[^\x00-\x1f\x7f]+"),
            GLUE.call("glue:ListJobs", &[])
                .lists("JobNames", Id(""))
                .size("MaxResults", 1000)
                .token("NextToken", "NextToken"),
            Calls(&[GLUE.call("glue:GetTags", &[("ResourceArn", ARN)]).gives_tags(Object("Tags"))]),
            [
                GLUE.call("glue:TagResource", &[("ResourceArn", ARN), ("TagsToAdd", Map)]),
                GLUE.call("glue:UntagResource", &[("ResourceArn", ARN), ("TagsToRemove", Keys)]),
            ],
        ),
    ),
    Type::new(
        "sagemaker:notebook-instance",
        "notebook-instance/",
        &[by("CreateNotebookInstance", Arn("responseElements.notebookInstanceArn"))],
        sagemaker(SAGEMAKER.call("sagemaker:ListNotebookInstances", &[]), "NotebookInstances", "NotebookInstanceArn"),
    ),
    Type::new(
        "sagemaker:endpoint",
        "endpoint/",
        &[by("CreateEndpoint", Arn("responseElements.endpointArn"))],
        sagemaker(SAGEMAKER.call("sagemaker:ListEndpoints", &[]), "Endpoints", "EndpointArn"),
    ),
    Type::new(
        "airflow:environment",
        "environment/",
        &[by("CreateEnvironment", Arn("responseElements.Arn"))],
        Way::new(
            Like(r"[A-Za-z][\w-]*"),
            AIRFLOW
                .route("airflow:ListEnvironments", "GET /environments", &[])
                .lists("Environments", Id(""))
                .size("?MaxResults", 25)
                .token("?NextToken", "NextToken"),
            Calls(&[AIRFLOW.route("airflow:ListTagsForResource", "GET /tags/{arn}", &[]).gives_tags(Object("Tags"))]),
            [
                AIRFLOW.route("airflow:TagResource", "POST /tags/{arn}", &[("Tags", Map)]),
                AIRFLOW.route("airflow:UntagResource", "DELETE /tags/{arn}", &[("?tagKeys", Keys)]),
            ],
        ),
    )
    .limits(TagLimits { empty_values: false, ..TagLimits::USUAL }),
];
