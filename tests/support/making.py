"""Creates one resource of each type and reads its tags back, using only boto3 and not tagwright's catalogue.

Each maker takes a function that returns a boto3 client. It returns a function that reads the new resource's tags.
"""

import io
import itertools
import zipfile

from .fake_aws import ACCOUNT, REGION

MAKERS = {}
ZONE = f"{REGION}a"
ROLE = f"arn:aws:iam::{ACCOUNT}:role/service"
SERIAL = itertools.count(1)


def makes(name):
    return lambda maker: MAKERS.setdefault(name, maker)


def fresh():
    return f"made{next(SERIAL)}"


def as_dict(tags):
    if isinstance(tags, dict):
        return tags
    return {key: value for key, value in ((tag[name] for name in sorted(tag)) for tag in tags)}


def reader(call, member, **parameters):
    return lambda: as_dict(call(**parameters).get(member) or {})


def vpc(ec2):
    return ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]


def subnet(ec2):
    return ec2.create_subnet(VpcId=vpc(ec2), CidrBlock="10.0.0.0/24", AvailabilityZone=ZONE)["Subnet"]["SubnetId"]


def instance(ec2):
    return ec2.run_instances(ImageId="ami-0123456789abcdef0", MinCount=1, MaxCount=1)["Instances"][0]["InstanceId"]


def volume(ec2):
    return ec2.create_volume(Size=1, AvailabilityZone=ZONE)["VolumeId"]


def vpn_connection(ec2):
    theirs = ec2.create_customer_gateway(Type="ipsec.1", PublicIp="192.0.2.1", BgpAsn=65000)["CustomerGateway"]
    ours = ec2.create_vpn_gateway(Type="ipsec.1")["VpnGateway"]
    gateways = {"CustomerGatewayId": theirs["CustomerGatewayId"], "VpnGatewayId": ours["VpnGatewayId"]}
    return ec2.create_vpn_connection(Type="ipsec.1", **gateways)["VpnConnection"]["VpnConnectionId"]


def vpc_endpoint(ec2):
    made = ec2.create_vpc_endpoint(VpcId=vpc(ec2), ServiceName=f"com.amazonaws.{REGION}.s3")
    return made["VpcEndpoint"]["VpcEndpointId"]


def launch_template(ec2):
    made = ec2.create_launch_template(LaunchTemplateName=fresh(), LaunchTemplateData={"InstanceType": "t3.micro"})
    return made["LaunchTemplate"]["LaunchTemplateId"]


def in_ec2(make):
    def maker(client):
        ec2 = client("ec2")
        only = [{"Name": "resource-id", "Values": [make(ec2)]}]
        return lambda: {tag["Key"]: tag["Value"] for tag in ec2.describe_tags(Filters=only)["Tags"]}

    return maker


EC2 = {
    "instance": instance,
    "volume": volume,
    "snapshot": lambda ec2: ec2.create_snapshot(VolumeId=volume(ec2))["SnapshotId"],
    "image": lambda ec2: ec2.create_image(InstanceId=instance(ec2), Name=fresh())["ImageId"],
    "elastic-ip": lambda ec2: ec2.allocate_address(Domain="vpc")["AllocationId"],
    "network-interface": lambda ec2: ec2.create_network_interface(SubnetId=subnet(ec2))["NetworkInterface"][
        "NetworkInterfaceId"
    ],
    "natgateway": lambda ec2: ec2.create_nat_gateway(SubnetId=subnet(ec2))["NatGateway"]["NatGatewayId"],
    "vpc-endpoint": vpc_endpoint,
    "transit-gateway": lambda ec2: ec2.create_transit_gateway()["TransitGateway"]["TransitGatewayId"],
    "vpn-connection": vpn_connection,
    "vpc": vpc,
    "subnet": subnet,
    "security-group": lambda ec2: ec2.create_security_group(GroupName=fresh(), Description="test")["GroupId"],
    "launch-template": launch_template,
}
MAKERS |= {f"ec2:{name}": in_ec2(make) for name, make in EC2.items()}


def database(rds):
    size = {"DBInstanceClass": "db.t3.micro", "AllocatedStorage": 20}
    return rds.create_db_instance(DBInstanceIdentifier=fresh(), Engine="postgres", **size)["DBInstance"]


def database_cluster(rds):
    login = {"MasterUsername": "test", "MasterUserPassword": "not-a-password"}
    return rds.create_db_cluster(DBClusterIdentifier=fresh(), Engine="aurora-postgresql", **login)["DBCluster"]


def database_snapshot(rds):
    of = database(rds)["DBInstanceIdentifier"]
    return rds.create_db_snapshot(DBSnapshotIdentifier=fresh(), DBInstanceIdentifier=of)["DBSnapshot"]["DBSnapshotArn"]


def cluster_snapshot(rds):
    of = database_cluster(rds)["DBClusterIdentifier"]
    made = rds.create_db_cluster_snapshot(DBClusterSnapshotIdentifier=fresh(), DBClusterIdentifier=of)
    return made["DBClusterSnapshot"]["DBClusterSnapshotArn"]


def by_arn(name, service, member, parameter, make, call="list_tags_for_resource"):
    """Registers a maker for a type whose tags are read by passing one value, the ARN or ID that `make` returns."""

    def maker(client):
        own = client(service)
        return reader(getattr(own, call), member, **{parameter: make(own)})

    MAKERS[name] = maker


def table(dynamodb):
    key = {"AttributeName": "k"}
    made = dynamodb.create_table(
        TableName=fresh(),
        BillingMode="PAY_PER_REQUEST",
        KeySchema=[key | {"KeyType": "HASH"}],
        AttributeDefinitions=[key | {"AttributeType": "S"}],
    )
    return made["TableDescription"]["TableArn"]


def cache_cluster(cache):
    size = {"NumCacheNodes": 1, "CacheNodeType": "cache.t3.micro"}
    return cache.create_cache_cluster(CacheClusterId=fresh(), Engine="memcached", **size)["CacheCluster"]["ARN"]


def replication_group(cache):
    made = cache.create_replication_group(
        ReplicationGroupId=fresh(), ReplicationGroupDescription="test", Engine="redis", CacheNodeType="cache.t3.micro"
    )
    return made["ReplicationGroup"]["ARN"]


def ecs_service(ecs):
    cluster = ecs.create_cluster(clusterName=fresh())["cluster"]["clusterName"]
    ecs.register_task_definition(family="web", containerDefinitions=[{"name": "web", "image": "web", "memory": 128}])
    return ecs.create_service(cluster=cluster, serviceName="web", taskDefinition="web")["service"]["serviceArn"]


def log_group(logs):
    logs.create_log_group(logGroupName="/app/web")
    return f"arn:aws:logs:{REGION}:{ACCOUNT}:log-group:/app/web"


def alarm(cloudwatch):
    metric = {"Namespace": "app", "MetricName": "errors", "Statistic": "Sum", "Period": 60, "Threshold": 1}
    cloudwatch.put_metric_alarm(
        AlarmName="web errors", EvaluationPeriods=1, ComparisonOperator="GreaterThanThreshold", **metric
    )
    return cloudwatch.describe_alarms()["MetricAlarms"][0]["AlarmArn"]


def stream(kinesis):
    kinesis.create_stream(StreamName="clicks", ShardCount=1)
    return "clicks"


def delivery_stream(firehose):
    destination = {"RoleARN": ROLE, "BucketARN": "arn:aws:s3:::clicks"}
    firehose.create_delivery_stream(DeliveryStreamName="clicks", ExtendedS3DestinationConfiguration=destination)
    return "clicks"


def rule(events):
    events.create_event_bus(Name="orders")
    return events.put_rule(Name="placed", EventBusName="orders", EventPattern='{"source": ["shop"]}')["RuleArn"]


def job(glue):
    glue.create_job(Name="nightly", Role=ROLE, Command={"Name": "glueetl"})
    return f"arn:aws:glue:{REGION}:{ACCOUNT}:job/nightly"


def notebook(sagemaker):
    made = sagemaker.create_notebook_instance(NotebookInstanceName=fresh(), InstanceType="ml.t3.medium", RoleArn=ROLE)
    return made["NotebookInstanceArn"]


def endpoint(sagemaker):
    sagemaker.create_model(ModelName="model", ExecutionRoleArn=ROLE)
    variant = {"VariantName": "one", "ModelName": "model", "InitialInstanceCount": 1, "InstanceType": "ml.m5.large"}
    sagemaker.create_endpoint_config(EndpointConfigName="config", ProductionVariants=[variant])
    return sagemaker.create_endpoint(EndpointName=fresh(), EndpointConfigName="config")["EndpointArn"]


def broker(mq):
    kind = {"EngineType": "ACTIVEMQ", "HostInstanceType": "mq.t3.micro", "DeploymentMode": "SINGLE_INSTANCE"}
    return mq.create_broker(BrokerName=fresh(), PubliclyAccessible=False, Users=[], **kind)["BrokerArn"]


def kafka_cluster(kafka):
    return kafka.create_cluster_v2(
        ClusterName=fresh(), Serverless={"VpcConfigs": [{"SubnetIds": ["subnet-0123abcd"]}]}
    )["ClusterArn"]


for name, make in {
    "db": lambda rds: database(rds)["DBInstanceArn"],
    "cluster": lambda rds: database_cluster(rds)["DBClusterArn"],
    "snapshot": database_snapshot,
    "cluster-snapshot": cluster_snapshot,
}.items():
    by_arn(f"rds:{name}", "rds", "TagList", "ResourceName", make)
by_arn("dynamodb:table", "dynamodb", "Tags", "ResourceArn", table, "list_tags_of_resource")
by_arn("elasticache:cluster", "elasticache", "TagList", "ResourceName", cache_cluster)
by_arn("elasticache:replicationgroup", "elasticache", "TagList", "ResourceName", replication_group)
by_arn(
    "es:domain",
    "opensearch",
    "TagList",
    "ARN",
    lambda es: es.create_domain(DomainName=fresh())["DomainStatus"]["ARN"],
    "list_tags",
)
by_arn(
    "ecs:cluster",
    "ecs",
    "tags",
    "resourceArn",
    lambda ecs: ecs.create_cluster(clusterName=fresh())["cluster"]["clusterArn"],
)
by_arn("ecs:service", "ecs", "tags", "resourceArn", ecs_service)
by_arn(
    "eks:cluster",
    "eks",
    "tags",
    "resourceArn",
    lambda eks: eks.create_cluster(name=fresh(), roleArn=ROLE, resourcesVpcConfig={})["cluster"]["arn"],
)
by_arn(
    "ecr:repository",
    "ecr",
    "tags",
    "resourceArn",
    lambda ecr: ecr.create_repository(repositoryName="team/web")["repository"]["repositoryArn"],
)
by_arn(
    "elasticfilesystem:file-system", "efs", "Tags", "ResourceId", lambda efs: efs.create_file_system()["FileSystemId"]
)
by_arn(
    "fsx:file-system",
    "fsx",
    "Tags",
    "ResourceARN",
    lambda fsx: fsx.create_file_system(FileSystemType="LUSTRE", SubnetIds=["subnet-0123abcd"])["FileSystem"][
        "ResourceARN"
    ],
)
by_arn(
    "backup:backup-vault",
    "backup",
    "Tags",
    "ResourceArn",
    lambda backup: backup.create_backup_vault(BackupVaultName=fresh())["BackupVaultArn"],
    "list_tags",
)
by_arn("logs:log-group", "logs", "tags", "resourceArn", log_group)
by_arn("cloudwatch:alarm", "cloudwatch", "Tags", "ResourceARN", alarm)
by_arn("sqs", "sqs", "Tags", "QueueUrl", lambda sqs: sqs.create_queue(QueueName=fresh())["QueueUrl"], "list_queue_tags")
by_arn("sns", "sns", "Tags", "ResourceArn", lambda sns: sns.create_topic(Name=fresh())["TopicArn"])
by_arn("kinesis:stream", "kinesis", "Tags", "StreamName", stream, "list_tags_for_stream")
by_arn(
    "firehose:deliverystream",
    "firehose",
    "Tags",
    "DeliveryStreamName",
    delivery_stream,
    "list_tags_for_delivery_stream",
)
by_arn("kafka:cluster", "kafka", "Tags", "ResourceArn", kafka_cluster)
by_arn("mq:broker", "mq", "Tags", "ResourceArn", broker, "list_tags")
by_arn(
    "states:stateMachine",
    "stepfunctions",
    "tags",
    "resourceArn",
    lambda states: states.create_state_machine(name=fresh(), definition="{}", roleArn=ROLE)["stateMachineArn"],
)
by_arn("events:rule", "events", "Tags", "ResourceARN", rule)
by_arn(
    "apigateway:restapis",
    "apigateway",
    "tags",
    "restApiId",
    lambda apis: apis.create_rest_api(name=fresh())["id"],
    "get_rest_api",
)
by_arn(
    "apigateway:apis",
    "apigatewayv2",
    "Tags",
    "ApiId",
    lambda apis: apis.create_api(Name=fresh(), ProtocolType="HTTP")["ApiId"],
    "get_api",
)
by_arn("kms:key", "kms", "Tags", "KeyId", lambda kms: kms.create_key()["KeyMetadata"]["KeyId"], "list_resource_tags")
by_arn(
    "secretsmanager:secret",
    "secretsmanager",
    "Tags",
    "SecretId",
    lambda secrets: secrets.create_secret(Name="app/key", SecretString="test")["ARN"],
    "describe_secret",
)
by_arn("glue:job", "glue", "Tags", "ResourceArn", job, "get_tags")
by_arn("sagemaker:notebook-instance", "sagemaker", "Tags", "ResourceArn", notebook, "list_tags")
by_arn("sagemaker:endpoint", "sagemaker", "Tags", "ResourceArn", endpoint, "list_tags")


@makes("lambda:function")
def function(client):
    role = client("iam").create_role(RoleName=fresh(), AssumeRolePolicyDocument="{}")["Role"]["Arn"]
    code = io.BytesIO()
    with zipfile.ZipFile(code, "w") as archive:
        archive.writestr("main.py", "")
    made = client("lambda").create_function(
        FunctionName=fresh(), Role=role, Runtime="python3.13", Handler="main.run", Code={"ZipFile": code.getvalue()}
    )
    return reader(client("lambda").list_tags, "Tags", Resource=made["FunctionArn"])


@makes("redshift:cluster")
def warehouse(client):
    redshift, login = client("redshift"), {"MasterUsername": "test", "MasterUserPassword": "not-a-password"}
    redshift.create_cluster(ClusterIdentifier="sales", NodeType="ra3.large", ClusterType="single-node", **login)
    return lambda: as_dict(redshift.describe_clusters(ClusterIdentifier="sales")["Clusters"][0].get("Tags", []))


@makes("elasticmapreduce:cluster")
def job_flow(client):
    emr = client("emr")
    machines = {"MasterInstanceType": "m5.large", "SlaveInstanceType": "m5.large", "InstanceCount": 1}
    id = emr.run_job_flow(Name=fresh(), Instances=machines | {"KeepJobFlowAliveWhenNoSteps": True})["JobFlowId"]
    return lambda: as_dict(emr.describe_cluster(ClusterId=id)["Cluster"].get("Tags", []))


def described(elb, **named):
    return as_dict(elb.describe_tags(**named)["TagDescriptions"][0].get("Tags", []))


@makes("elasticloadbalancing:loadbalancer")
def load_balancers(client):
    """Creates a v2 and a classic load balancer. Both must get the same tag keys, though their marker values differ."""
    newer, classic = client("elbv2"), client("elb")
    made = newer.create_load_balancer(Name="web", Type="network", Subnets=[subnet(client("ec2"))])
    listener = {"Protocol": "tcp", "LoadBalancerPort": 80, "InstancePort": 80}
    classic.create_load_balancer(LoadBalancerName="classic", Listeners=[listener], AvailabilityZones=[ZONE])

    def tags():
        found = described(newer, ResourceArns=[made["LoadBalancers"][0]["LoadBalancerArn"]])
        assert found.keys() == described(classic, LoadBalancerNames=["classic"]).keys()
        return found

    return tags


@makes("elasticloadbalancing:targetgroup")
def target_group(client):
    elb = client("elbv2")
    arn = elb.create_target_group(Name="web", TargetType="lambda")["TargetGroups"][0]["TargetGroupArn"]
    return lambda: described(elb, ResourceArns=[arn])


@makes("cloudfront:distribution")
def distribution(client):
    ports = {"HTTPPort": 80, "HTTPSPort": 443, "OriginProtocolPolicy": "https-only"}
    origin = {"Id": "site", "DomainName": "site.example", "CustomOriginConfig": ports}
    config = {
        "CallerReference": fresh(),
        "Comment": "",
        "Enabled": False,
        "Origins": {"Quantity": 1, "Items": [origin]},
        "DefaultCacheBehavior": {"TargetOriginId": "site", "ViewerProtocolPolicy": "allow-all"},
    }
    cloudfront = client("cloudfront")
    arn = cloudfront.create_distribution(DistributionConfig=config)["Distribution"]["ARN"]
    return lambda: as_dict(cloudfront.list_tags_for_resource(Resource=arn)["Tags"].get("Items", []))


@makes("route53:hostedzone")
def hosted_zone(client):
    route53 = client("route53")
    id = route53.create_hosted_zone(Name="site.example", CallerReference=fresh())["HostedZone"]["Id"].split("/")[-1]
    zone = {"ResourceType": "hostedzone", "ResourceId": id}
    return lambda: as_dict(route53.list_tags_for_resource(**zone)["ResourceTagSet"].get("Tags", []))
