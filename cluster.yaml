# caretune on AWS. Run `ray up cluster.yaml` from this folder; docs/clusters.md has the steps.
# Create the security group and the two roles first, from docs/deploy/aws-stack.yaml. Then edit the two marked lines.
cluster_name: caretune
max_workers: 10
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1  # EDIT: the region of the stack.
  cache_stopped_nodes: false  # A stopped node would keep its disk, and the patients' data on it.

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 2}  # The other two cores are for the driver.
    node_config: &node
      SecurityGroupIds: [sg-EDIT]  # EDIT: the stack's SecurityGroupId.
      InstanceType: m7a.xlarge
      IamInstanceProfile: {Name: caretune-head}
      # One image for all nodes, since Ray needs the same Python on each, to the patch. This one has Python 3.14.
      ImageId: resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-26.04/latest/ami-id
      MetadataOptions: {HttpTokens: required}
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true, DeleteOnTermination: true}
  cpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 16}
    node_config:
      <<: *node
      InstanceType: c7a.4xlarge
      IamInstanceProfile: {Name: caretune-worker}
  gpu:  # Started by --trials-per-gpu.
    min_workers: 0
    max_workers: 2
    resources: {CPU: 8, GPU: 1}
    node_config:
      <<: *node
      InstanceType: g6.2xlarge
      IamInstanceProfile: {Name: caretune-worker}

# The package's own files, and so none of the data or runs that may lie beside them.
file_mounts:
  ~/caretune-source/datasets: ./datasets
  ~/caretune-source/models: ./models
  ~/caretune-source/tuning: ./tuning
  ~/caretune-source/pyproject.toml: ./pyproject.toml
  ~/caretune-source/constraints.txt: ./constraints.txt
  ~/caretune-source/README.md: ./README.md
rsync_exclude: ["**/__pycache__"]

setup_commands:
  # A new machine's own updates may hold apt's locks for a while.
  - test -x ~/venv/bin/pip || for try in $(seq 60); do sudo apt-get update && sudo apt-get install -y python3-venv && break; sleep 10; done
  - test -x ~/venv/bin/pip || python3 -m venv --clear ~/venv
  - grep -q venv/bin ~/.bashrc || echo 'export PATH=~/venv/bin:$PATH RAY_USAGE_STATS_ENABLED=0' >> ~/.bashrc
  - ~/venv/bin/pip install -c ~/caretune-source/constraints.txt ~/caretune-source boto3
head_setup_commands: []
worker_setup_commands: []

# The image puts its own CUDA libraries on LD_LIBRARY_PATH, where they would take the place of torch's.
head_start_ray_commands:
  - ray stop
  - ulimit -n 65536; unset LD_LIBRARY_PATH; ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; unset LD_LIBRARY_PATH; ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
