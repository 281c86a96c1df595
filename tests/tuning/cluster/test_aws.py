"""cluster.yaml and its stack against Ray's validator and moto. Nothing here reaches AWS."""

import json

import boto3
import pytest
import yaml
from moto import mock_aws
from ray.autoscaler._private.aws.node_provider import AWSNodeProvider
from ray.autoscaler._private.util import prepare_config, validate_config
from support import ROOT


@pytest.mark.parametrize("name", ["cluster.yaml", "docs/deploy/lab-cluster.yaml"])
def test_the_file_is_valid_and_has_none_of_rays_unsafe_defaults(name):
    config = prepare_config(yaml.safe_load((ROOT / name).read_text()))
    validate_config(config)
    text = json.dumps(config)
    assert "0.0.0.0" not in text
    assert "ray-wheels" not in text
    assert not config["provider"].get("cache_stopped_nodes", name == "cluster.yaml")
    assert all((ROOT / source).exists() and source != "." for source in config["file_mounts"].values())


@mock_aws
def test_what_it_would_create(tmp_path, monkeypatch):
    for name, value in {
        "HOME": str(tmp_path),
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }.items():
        monkeypatch.setenv(name, value)
    stacks, ec2, iam = (boto3.client(service) for service in ("cloudformation", "ec2", "iam"))
    stacks.create_stack(
        StackName="caretune",
        TemplateBody=(ROOT / "docs/deploy/aws-stack.yaml").read_text(),
        Parameters=[{"ParameterKey": "SshFrom", "ParameterValue": "203.0.113.7/32"}],
        Capabilities=["CAPABILITY_NAMED_IAM"],
    )
    group = stacks.describe_stacks()["Stacks"][0]["Outputs"][0]["OutputValue"]
    config = prepare_config(yaml.safe_load((ROOT / "cluster.yaml").read_text().replace("sg-EDIT", group)))
    config = AWSNodeProvider.bootstrap_config(config)
    provider, image = AWSNodeProvider(config["provider"], "caretune"), ec2.describe_images()["Images"][0]["ImageId"]
    for name, node in config["available_node_types"].items():
        assert "ubuntu-26.04" in node["node_config"]["ImageId"]
        provider.create_node(node["node_config"] | {"ImageId": image}, {"kind": name}, 1)

    instances = [each for found in ec2.describe_instances()["Reservations"] for each in found["Instances"]]
    assert [(each["InstanceType"], each["IamInstanceProfile"]["Arn"].split("/")[-1]) for each in instances] == [
        ("m7a.xlarge", "caretune-head"), ("c7a.4xlarge", "caretune-worker"), ("g6.2xlarge", "caretune-worker"),
    ]  # fmt: skip
    assert all([used["GroupId"] for used in each["SecurityGroups"]] == [group] for each in instances)
    assert [volume["Encrypted"] for volume in ec2.describe_volumes()["Volumes"]] == [True] * 3
    rules = ec2.describe_security_groups(GroupIds=[group])["SecurityGroups"][0]["IpPermissions"]
    assert [(rule["FromPort"], ips["CidrIp"]) for rule in rules for ips in rule["IpRanges"]] == [(22, "203.0.113.7/32")]
    assert [pair["GroupId"] for rule in rules for pair in rule["UserIdGroupPairs"]] == [group]
    assert {role["RoleName"] for role in iam.list_roles()["Roles"]} == {"caretune-head", "caretune-worker"}
    assert not iam.list_role_policies(RoleName="caretune-worker")["PolicyNames"]
    policy = json.dumps(iam.get_role_policy(RoleName="caretune-head", PolicyName="autoscale")["PolicyDocument"])
    assert "ec2:RunInstances" in policy
    assert "s3:" not in policy
    assert "ec2:*" not in policy
    provider.terminate_nodes([each["InstanceId"] for each in instances])
    assert {
        each["State"]["Name"] for found in ec2.describe_instances()["Reservations"] for each in found["Instances"]
    } == {"terminated"}
