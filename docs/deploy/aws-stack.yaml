AWSTemplateFormatVersion: "2010-09-09"
Description: The security group and the two roles that caretune's cluster.yaml names.

Parameters:
  SshFrom:
    Type: String
    Description: The addresses that may ssh to the nodes, such as 203.0.113.7/32.
    AllowedPattern: '^(\d{1,3}\.){3}\d{1,3}/(1[6-9]|2\d|3[0-2])$'
  DataBucket:
    Type: String
    Default: ""
    Description: A bucket that the head may read tables from, or empty for none.

Conditions:
  HasBucket: {"Fn::Not": [{"Fn::Equals": [{Ref: DataBucket}, ""]}]}

Resources:
  Group:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: caretune nodes, in the default VPC
      SecurityGroupIngress:
        - {IpProtocol: tcp, FromPort: 22, ToPort: 22, CidrIp: {Ref: SshFrom}}
  BetweenNodes:
    Type: AWS::EC2::SecurityGroupIngress
    Properties:
      GroupId: {"Fn::GetAtt": [Group, GroupId]}
      SourceSecurityGroupId: {"Fn::GetAtt": [Group, GroupId]}
      IpProtocol: "-1"

  # Workers get their data from the head, so their role grants nothing.
  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: caretune-worker
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: "sts:AssumeRole"}]
  WorkerProfile:
    Type: AWS::IAM::InstanceProfile
    Properties: {InstanceProfileName: caretune-worker, Roles: [{Ref: WorkerRole}]}

  # The head may start workers, and may retag or end only the instances of this cluster.
  HeadRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: caretune-head
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: "sts:AssumeRole"}]
      Policies:
        - PolicyName: autoscale
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: ["ec2:Describe*", "ec2:RunInstances"], Resource: "*"}
              - Effect: Allow
                Action: ec2:CreateTags
                Resource: "*"
                Condition: {StringEquals: {"ec2:CreateAction": RunInstances}}
              - Effect: Allow
                Action: ["ec2:CreateTags", "ec2:TerminateInstances"]
                Resource: "*"
                Condition: {StringEquals: {"ec2:ResourceTag/ray-cluster-name": caretune}}
              - {Effect: Allow, Action: "iam:PassRole", Resource: {"Fn::GetAtt": [WorkerRole, Arn]}}
              - {Effect: Allow, Action: "ssm:GetParameters", Resource: "arn:aws:ssm:*::parameter/aws/service/deeplearning/*"}
  HeadProfile:
    Type: AWS::IAM::InstanceProfile
    Properties: {InstanceProfileName: caretune-head, Roles: [{Ref: HeadRole}]}
  ReadTables:
    Type: AWS::IAM::Policy
    Condition: HasBucket
    Properties:
      PolicyName: read-tables
      Roles: [{Ref: HeadRole}]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ["s3:GetObject", "s3:ListBucket"]
            Resource: [{"Fn::Sub": "arn:aws:s3:::${DataBucket}"}, {"Fn::Sub": "arn:aws:s3:::${DataBucket}/*"}]

Outputs:
  SecurityGroupId:
    Value: {"Fn::GetAtt": [Group, GroupId]}
